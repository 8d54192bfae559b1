\echo Use "ALTER EXTENSION pg_patterns UPDATE" to load this file. \quit

ALTER FUNCTION knn_join(text, text, bigint, text, float8, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_join_as(
  anyelement, text, text, bigint, text, float8, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;

CREATE FUNCTION pg_patterns_shard_params(table_expr text, params text[], styles text[])
RETURNS text[]
AS 'MODULE_PATHNAME', 'pgp_shard_params' LANGUAGE c STABLE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION pg_patterns_shard_params(text, text[], text[])
IS 'internal: reads a cluster function''s params as its caller would';

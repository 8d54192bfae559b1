\echo Use "ALTER EXTENSION pg_patterns UPDATE" to load this file. \quit

COMMENT ON FUNCTION pg_patterns_row_estimate(internal)
IS 'tells the planner how many rows a call returns';
ALTER FUNCTION knn_join(text, text, bigint, text, float8, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_join_as(
  anyelement, text, text, bigint, text, float8, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION mine_episode_rules(
  text, float8, float8, bigint, anycompatible, anycompatible, anycompatible, boolean, text, boolean,
  int, text, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION count_episodes(
  text, text, anycompatible, anycompatible, anycompatible, boolean, text, boolean, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION episode_occurrences(
  text, text[], anycompatible, anycompatible, anycompatible, boolean, text, boolean, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION mine_rules(text, float8, float8, bigint, float8, int, int, text[], text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION count_itemsets(text, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_classify(text, text, bigint, text, text, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_classify_as(
  anyelement, text, text, bigint, text, text, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_regress(text, text, bigint, text, text, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_regress_as(
  anyelement, text, text, bigint, text, text, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;

CREATE FUNCTION pg_patterns_shard_params(table_expr text, params text[], styles text[])
RETURNS text[]
AS 'MODULE_PATHNAME', 'pgp_shard_params' LANGUAGE c STABLE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION pg_patterns_shard_params(text, text[], text[])
IS 'internal: reads a cluster function''s params as its caller would';

COMMENT ON FUNCTION pg_patterns_release() IS 'drops the kept inputs that only this connection used';

CREATE FUNCTION pg_patterns_engine()
RETURNS TABLE (pid int, connections int, calls bigint, host_bytes bigint, gpu_bytes bigint)
AS 'MODULE_PATHNAME', 'pgp_engine' LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION pg_patterns_engine() IS 'the server''s engine, if it runs';

CREATE FUNCTION pg_patterns_resident()
RETURNS TABLE (database name, source text, rows bigint, host_bytes bigint, gpu_bytes bigint,
               hits bigint, last_used timestamptz)
AS 'MODULE_PATHNAME', 'pgp_resident' LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 20;
COMMENT ON FUNCTION pg_patterns_resident() IS 'the decoded inputs that are kept in memory';

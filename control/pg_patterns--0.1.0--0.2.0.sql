\echo Use "ALTER EXTENSION pg_patterns UPDATE" to load this file. \quit

ALTER FUNCTION knn_join(text, text, bigint, text, float8, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_join_as(
  anyelement, text, text, bigint, text, float8, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;

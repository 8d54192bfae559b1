\echo Use "CREATE EXTENSION pg_patterns" to load this file. \quit

CREATE FUNCTION pg_patterns_row_estimate(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_row_estimate' LANGUAGE c STRICT;
COMMENT ON FUNCTION pg_patterns_row_estimate(internal)
IS 'tells the planner how many rows a call returns';

CREATE FUNCTION pg_patterns_last_run()
RETURNS TABLE (function text, device text, kernel text, cached boolean, rows_read bigint,
               rows_skipped bigint, slices bigint, read_ms float8, compute_ms float8,
               total_ms float8, peak_bytes bigint)
AS 'MODULE_PATHNAME', 'pgp_last_run' LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION pg_patterns_last_run() IS 'where and how fast this connection''s last call ran';

CREATE FUNCTION pg_patterns_devices()
RETURNS TABLE (device int, name text, compute_capability text, total_bytes bigint, free_bytes bigint)
AS 'MODULE_PATHNAME', 'pgp_devices' LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION pg_patterns_devices() IS 'the GPUs that the server can see';

CREATE FUNCTION pg_patterns_release() RETURNS void
AS 'MODULE_PATHNAME', 'pgp_release' LANGUAGE c VOLATILE PARALLEL UNSAFE;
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

CREATE FUNCTION pg_patterns_bind_views() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'pgp_bind_views' LANGUAGE c;
COMMENT ON FUNCTION pg_patterns_bind_views()
IS 'ties a new view to the tables in its table expressions';

CREATE EVENT TRIGGER pg_patterns_bind_view ON ddl_command_end
WHEN TAG IN ('CREATE VIEW', 'CREATE SCHEMA') EXECUTE FUNCTION pg_patterns_bind_views();
CREATE EVENT TRIGGER pg_patterns_bind_materialized_view ON ddl_command_start
WHEN TAG IN ('CREATE MATERIALIZED VIEW') EXECUTE FUNCTION pg_patterns_bind_views();
ALTER EVENT TRIGGER pg_patterns_bind_view ENABLE ALWAYS;
ALTER EVENT TRIGGER pg_patterns_bind_materialized_view ENABLE ALWAYS;

\echo Use "ALTER EXTENSION pg_patterns UPDATE" to load this file. \quit

-- <~> made pgvector's operator of that name ambiguous. No command renames an operator, and dropping
-- it would drop the indexes. Operator classes and views refer to it by its OID, which stays.
UPDATE pg_catalog.pg_operator SET oprname = '<~~>'
WHERE oid IN ('<~>(real[], bytea)'::pg_catalog.regoperator::pg_catalog.oid,
              '<~>(float8[], bytea)'::pg_catalog.regoperator::pg_catalog.oid);

-- Each of these calls now decides for itself whether the statement around it may have workers.
DO $$
DECLARE
  each pg_catalog.regprocedure;
BEGIN
  FOR each IN
    SELECT oid FROM pg_catalog.pg_proc JOIN pg_catalog.pg_depend ON (classid, objid) = (pg_proc.tableoid, oid)
    WHERE prosupport = 'pg_patterns_row_estimate(internal)'::pg_catalog.regprocedure AND deptype = 'e'
      AND refobjid = (SELECT oid FROM pg_catalog.pg_extension WHERE extname = 'pg_patterns')
  LOOP
    EXECUTE pg_catalog.format('ALTER FUNCTION %s PARALLEL RESTRICTED', each);
  END LOOP;
END $$;

CREATE DOMAIN pg_patterns_table AS text;
COMMENT ON DOMAIN pg_patterns_table IS 'rows that table_of has packed, for any table expression';

CREATE FUNCTION pg_patterns_table_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_table_of_support' LANGUAGE c STRICT;
CREATE FUNCTION pg_patterns_table_add(internal, VARIADIC "any") RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_table_of_add' LANGUAGE c STABLE PARALLEL SAFE
SUPPORT pg_patterns_table_support;
CREATE FUNCTION pg_patterns_table_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_table_of_combine' LANGUAGE c STABLE PARALLEL SAFE;
CREATE FUNCTION pg_patterns_table_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'pgp_table_of_serialize' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION pg_patterns_table_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_table_of_deserialize' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION pg_patterns_table_finish(internal, VARIADIC "any") RETURNS pg_patterns_table
AS 'MODULE_PATHNAME', 'pgp_table_of_finish' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION pg_patterns_table_support(internal)
IS 'tells table_of the names of its columns';
COMMENT ON FUNCTION pg_patterns_table_add(internal, "any")
IS 'adds a row for table_of';
COMMENT ON FUNCTION pg_patterns_table_combine(internal, internal)
IS 'joins two workers'' rows for table_of';
COMMENT ON FUNCTION pg_patterns_table_serialize(internal)
IS 'packs a worker''s rows for table_of';
COMMENT ON FUNCTION pg_patterns_table_deserialize(bytea, internal)
IS 'unpacks a worker''s rows for table_of';
COMMENT ON FUNCTION pg_patterns_table_finish(internal, "any")
IS 'makes the value of table_of';

CREATE AGGREGATE table_of(VARIADIC "any") (
  STYPE = internal, SSPACE = 4096, SFUNC = pg_patterns_table_add,
  COMBINEFUNC = pg_patterns_table_combine, SERIALFUNC = pg_patterns_table_serialize,
  DESERIALFUNC = pg_patterns_table_deserialize, FINALFUNC = pg_patterns_table_finish,
  FINALFUNC_EXTRA, PARALLEL = SAFE);
COMMENT ON AGGREGATE table_of("any") IS 'the rows as one value, for any table expression';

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

-- Binds the stored views that call our functions, where no name in the text is in doubt.
CREATE FUNCTION pg_patterns_bind_stored_view(oid) RETURNS void
AS 'MODULE_PATHNAME', 'pgp_bind_stored_view' LANGUAGE c STRICT;
SELECT pg_patterns_bind_stored_view(ev_class)
FROM (SELECT DISTINCT ev_class
      FROM pg_catalog.pg_rewrite r
      JOIN pg_catalog.pg_depend ON (classid, objid) = (r.tableoid, r.oid)
      JOIN pg_catalog.pg_proc p ON (refclassid, refobjid) = (p.tableoid, p.oid)
      JOIN pg_catalog.pg_class c ON c.oid = ev_class
      WHERE probin = 'MODULE_PATHNAME' AND relpersistence <> 't' ORDER BY 1) views;
DROP FUNCTION pg_patterns_bind_stored_view(oid);

CREATE OPERATOR FAMILY float_ops USING patterns;
CREATE OPERATOR CLASS float4_ops DEFAULT FOR TYPE float4 USING patterns FAMILY float_ops AS
    OPERATOR 1 < (float4, float4), OPERATOR 2 <= (float4, float4), OPERATOR 3 = (float4, float4),
    OPERATOR 4 >= (float4, float4), OPERATOR 5 > (float4, float4), OPERATOR 1 < (float4, float8),
    OPERATOR 2 <= (float4, float8), OPERATOR 3 = (float4, float8), OPERATOR 4 >= (float4, float8),
    OPERATOR 5 > (float4, float8);
CREATE OPERATOR CLASS float8_ops DEFAULT FOR TYPE float8 USING patterns FAMILY float_ops AS
    OPERATOR 1 < (float8, float4), OPERATOR 2 <= (float8, float4), OPERATOR 3 = (float8, float4),
    OPERATOR 4 >= (float8, float4), OPERATOR 5 > (float8, float4), OPERATOR 1 < (float8, float8),
    OPERATOR 2 <= (float8, float8), OPERATOR 3 = (float8, float8), OPERATOR 4 >= (float8, float8),
    OPERATOR 5 > (float8, float8);
CREATE OPERATOR CLASS numeric_ops DEFAULT FOR TYPE numeric USING patterns AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
CREATE OPERATOR CLASS enum_ops DEFAULT FOR TYPE anyenum USING patterns AS OPERATOR 3 =;

CREATE FUNCTION pg_patterns_prewarm(index regclass, metric text DEFAULT 'l2') RETURNS bigint
AS 'MODULE_PATHNAME', 'pgp_prewarm' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION pg_patterns_prewarm(regclass, text)
IS 'loads an index''s copy for a metric, and returns its rows';

CREATE FUNCTION count_sequences(table_expr text, patterns_expr text,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (items text[], steps int[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_count_sequences' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION count_sequences(text, text, anycompatible, anycompatible, anycompatible, text[])
IS 'how many sequences have the given sequential patterns';

CREATE FUNCTION sequence_occurrences(table_expr text, items text[], steps int[],
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (sequence text, times text[])
AS 'MODULE_PATHNAME', 'pgp_sequence_occurrences' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION sequence_occurrences(text, text[], int[], anycompatible, anycompatible,
  anycompatible, text[]) IS 'the sequences that have a sequential pattern, with its times';

CREATE FUNCTION funnel(table_expr text, steps text[], max_span anycompatible DEFAULT NULL,
  min_gap anycompatible DEFAULT NULL, max_gap anycompatible DEFAULT NULL,
  contiguous boolean DEFAULT false, without text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (sequence text, reached int, times text[])
AS 'MODULE_PATHNAME', 'pgp_funnel' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION funnel(text, text[], anycompatible, anycompatible, anycompatible, boolean,
  text[], text[]) IS 'how far each sequence gets through the given steps, and when';

CREATE FUNCTION series_anomalies(series_expr text, window_size int, k int DEFAULT 3,
  per_series boolean DEFAULT true, scale text DEFAULT 'zscore', step anycompatible DEFAULT NULL,
  max_fill int DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, rank int, first_time text, last_time text, distance float8,
  nearest_series text, nearest_time text)
AS 'MODULE_PATHNAME', 'pgp_series_anomalies' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION series_anomalies(text, int, int, boolean, text, anycompatible, int, text[])
IS 'the stretches of time series that are least like any other';

CREATE FUNCTION series_motifs(series_expr text, window_size int, k int DEFAULT 3,
  per_series boolean DEFAULT true, scale text DEFAULT 'zscore', step anycompatible DEFAULT NULL,
  max_fill int DEFAULT NULL, max_distance float8 DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, motif int, first_time text, last_time text, distance float8)
AS 'MODULE_PATHNAME', 'pgp_series_motifs' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION series_motifs(text, int, int, boolean, text, anycompatible, int, float8, text[])
IS 'the shapes that repeat most closely in time series, with each place';

CREATE FUNCTION kmeans_clusters(table_expr text, k int, metric text DEFAULT 'l2',
  scale text DEFAULT 'none', init_expr text DEFAULT NULL, max_rounds int DEFAULT 100,
  seed int DEFAULT 0)
RETURNS TABLE (id bigint, cluster int, distance float8)
AS 'MODULE_PATHNAME', 'pgp_kmeans_clusters' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION kmeans_clusters(text, int, text, text, text, int, int)
IS 'each row''s cluster among k, by k-means';

CREATE FUNCTION kmeans_clusters_as(id_type anyelement, table_expr text, k int,
  metric text DEFAULT 'l2', scale text DEFAULT 'none', init_expr text DEFAULT NULL,
  max_rounds int DEFAULT 100, seed int DEFAULT 0)
RETURNS TABLE (id anyelement, cluster int, distance float8)
AS 'MODULE_PATHNAME', 'pgp_kmeans_clusters' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION kmeans_clusters_as(anyelement, text, int, text, text, text, int, int)
IS 'kmeans_clusters for ids of the type of the first argument';

CREATE FUNCTION kmeans_centres(table_expr text, k int, metric text DEFAULT 'l2',
  scale text DEFAULT 'none', init_expr text DEFAULT NULL, max_rounds int DEFAULT 100,
  seed int DEFAULT 0)
RETURNS TABLE (cluster int, size bigint, centre float8[])
AS 'MODULE_PATHNAME', 'pgp_kmeans_centres' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION kmeans_centres(text, int, text, text, text, int, int)
IS 'the centres of the clusters that kmeans_clusters finds';

CREATE FUNCTION dbscan_clusters(table_expr text, max_distance float8, min_points int DEFAULT 5,
  metric text DEFAULT 'l2', scale text DEFAULT 'none')
RETURNS TABLE (id bigint, cluster int, is_core boolean)
AS 'MODULE_PATHNAME', 'pgp_dbscan_clusters' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION dbscan_clusters(text, float8, int, text, text)
IS 'each row''s cluster of rows that lie close together, by DBSCAN';

CREATE FUNCTION dbscan_clusters_as(id_type anyelement, table_expr text, max_distance float8,
  min_points int DEFAULT 5, metric text DEFAULT 'l2', scale text DEFAULT 'none')
RETURNS TABLE (id anyelement, cluster int, is_core boolean)
AS 'MODULE_PATHNAME', 'pgp_dbscan_clusters' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION dbscan_clusters_as(anyelement, text, float8, int, text, text)
IS 'dbscan_clusters for ids of the type of the first argument';

CREATE FUNCTION hdbscan_clusters(table_expr text, min_size int DEFAULT 5,
  min_points int DEFAULT NULL, metric text DEFAULT 'l2', scale text DEFAULT 'none')
RETURNS TABLE (id bigint, cluster int, strength float8)
AS 'MODULE_PATHNAME', 'pgp_hdbscan_clusters' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION hdbscan_clusters(text, int, int, text, text)
IS 'each row''s cluster of any shape and density, by HDBSCAN';

CREATE FUNCTION hdbscan_clusters_as(id_type anyelement, table_expr text, min_size int DEFAULT 5,
  min_points int DEFAULT NULL, metric text DEFAULT 'l2', scale text DEFAULT 'none')
RETURNS TABLE (id anyelement, cluster int, strength float8)
AS 'MODULE_PATHNAME', 'pgp_hdbscan_clusters' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION hdbscan_clusters_as(anyelement, text, int, int, text, text)
IS 'hdbscan_clusters for ids of the type of the first argument';

CREATE FUNCTION knn_outliers(table_expr text, k int DEFAULT 20, method text DEFAULT 'lof',
  metric text DEFAULT 'l2', scale text DEFAULT 'none', query_expr text DEFAULT NULL)
RETURNS TABLE (id bigint, score float8)
AS 'MODULE_PATHNAME', 'pgp_knn_outliers' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION knn_outliers(text, int, text, text, text, text)
IS 'how far each row stands out from its nearest neighbours';

CREATE FUNCTION knn_outliers_as(id_type anyelement, table_expr text, k int DEFAULT 20,
  method text DEFAULT 'lof', metric text DEFAULT 'l2', scale text DEFAULT 'none',
  query_expr text DEFAULT NULL)
RETURNS TABLE (id anyelement, score float8)
AS 'MODULE_PATHNAME', 'pgp_knn_outliers' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION knn_outliers_as(anyelement, text, int, text, text, text, text)
IS 'knn_outliers for ids of the type of the first argument';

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

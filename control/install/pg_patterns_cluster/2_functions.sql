CREATE FUNCTION cluster_patternMatch(cluster text, table_expr text, pattern float8[],
  k bigint DEFAULT NULL, metric text DEFAULT 'l2', max_distance float8 DEFAULT NULL,
  smoothing float8 DEFAULT 0, params text[] DEFAULT NULL)
RETURNS TABLE (id bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_cluster_pattern_match' LANGUAGE c
SUPPORT pg_patterns_row_estimate SET pg_patterns.device = cpu;
COMMENT ON FUNCTION cluster_patternMatch(text, text, float8[], bigint, text, float8, float8, text[])
IS 'patternMatch on the union of a cluster''s shards';

-- STABLE gives query_expr the caller's snapshot.
CREATE FUNCTION cluster_knn_join(cluster text, table_expr text, query_expr text,
  k bigint DEFAULT NULL, metric text DEFAULT 'l2', max_distance float8 DEFAULT NULL,
  smoothing float8 DEFAULT 0, scale text DEFAULT 'none', exclude_self boolean DEFAULT false,
  missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (query_id bigint, id bigint, rank bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_cluster_knn_join' LANGUAGE c
STABLE SUPPORT pg_patterns_row_estimate SET pg_patterns.device = cpu;
COMMENT ON FUNCTION cluster_knn_join(text, text, text, bigint, text, float8, float8, text, boolean,
  text, text[]) IS 'knn_join on the union of a cluster''s shards';

CREATE FUNCTION cluster_mine_itemsets(cluster text, table_expr text,
  min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL, kind text DEFAULT 'all',
  min_size int DEFAULT 1, max_size int DEFAULT NULL, top_k bigint DEFAULT NULL,
  containing text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (itemset text[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_cluster_itemsets' LANGUAGE c
SUPPORT pg_patterns_row_estimate SET pg_patterns.device = cpu;
COMMENT ON FUNCTION cluster_mine_itemsets(text, text, float8, bigint, text, int, int, bigint,
  text[], text[]) IS 'mine_itemsets on the union of a cluster''s shards';

CREATE FUNCTION cluster_mine_episodes(cluster text, table_expr text,
  min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', ordered boolean DEFAULT true,
  repeats boolean DEFAULT true, min_size int DEFAULT 1, max_size int DEFAULT NULL,
  top_k bigint DEFAULT NULL, starts_with text DEFAULT NULL, ends_with text DEFAULT NULL,
  params text[] DEFAULT NULL)
RETURNS TABLE (episode text[], size int, count bigint, support float8, sequences bigint)
AS 'MODULE_PATHNAME', 'pgp_cluster_episodes' LANGUAGE c
SUPPORT pg_patterns_row_estimate SET pg_patterns.device = cpu;
COMMENT ON FUNCTION cluster_mine_episodes(text, text, float8, bigint, anycompatible, anycompatible,
  anycompatible, boolean, text, boolean, boolean, int, int, bigint, text, text, text[])
IS 'mine_episodes on the union of a cluster''s shards';

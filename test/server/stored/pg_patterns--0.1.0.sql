\echo Use "CREATE EXTENSION pg_patterns" to load this file. \quit

CREATE FUNCTION pg_patterns_row_estimate(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_row_estimate' LANGUAGE c STRICT;
COMMENT ON FUNCTION pg_patterns_row_estimate IS 'tells the planner how many rows k or top_k allows';

CREATE FUNCTION pg_patterns_last_run()
RETURNS TABLE (function text, device text, kernel text, cached boolean, rows_read bigint,
               rows_skipped bigint, slices bigint, read_ms float8, compute_ms float8,
               total_ms float8, peak_bytes bigint)
AS 'MODULE_PATHNAME', 'pgp_last_run' LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION pg_patterns_last_run IS 'where and how fast this connection''s last call ran';

CREATE FUNCTION pg_patterns_devices()
RETURNS TABLE (device int, name text, compute_capability text, total_bytes bigint, free_bytes bigint)
AS 'MODULE_PATHNAME', 'pgp_devices' LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION pg_patterns_devices IS 'the GPUs that the server can see';

CREATE FUNCTION pg_patterns_release() RETURNS void
AS 'MODULE_PATHNAME', 'pgp_release' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION pg_patterns_release IS 'gives back this connection''s cache, threads and GPU';

CREATE FUNCTION mine_episodes(
  table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped',
  ordered boolean DEFAULT true, repeats boolean DEFAULT true, min_size int DEFAULT 1,
  max_size int DEFAULT NULL, top_k bigint DEFAULT NULL, starts_with text DEFAULT NULL,
  ends_with text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (episode text[], size int, count bigint, support float8, sequences bigint)
AS 'MODULE_PATHNAME', 'pgp_mine_episodes' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_episodes IS 'the frequent episodes of an event log';

CREATE FUNCTION mine_episode_rules(
  table_expr text, min_support float8 DEFAULT NULL, min_confidence float8 DEFAULT 0.8,
  min_count bigint DEFAULT NULL,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped',
  repeats boolean DEFAULT true, max_size int DEFAULT NULL, starts_with text DEFAULT NULL,
  ends_with text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text, count bigint, support float8, confidence float8)
AS 'MODULE_PATHNAME', 'pgp_mine_episode_rules' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION mine_episode_rules IS 'which event tends to follow which episode';

CREATE FUNCTION count_episodes(
  table_expr text, episodes_expr text,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped',
  ordered boolean DEFAULT true, params text[] DEFAULT NULL)
RETURNS TABLE (episode text[], size int, count bigint, support float8, sequences bigint)
AS 'MODULE_PATHNAME', 'pgp_count_episodes' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION count_episodes IS 'how often the given episodes occur in an event log';

CREATE FUNCTION episode_occurrences(
  table_expr text, episode text[],
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped',
  ordered boolean DEFAULT true, params text[] DEFAULT NULL)
RETURNS TABLE (sequence text, first_time text, last_time text, times text[])
AS 'MODULE_PATHNAME', 'pgp_episode_occurrences' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION episode_occurrences IS 'the times of an episode''s counted occurrences';

CREATE FUNCTION mine_itemsets(table_expr text, min_support float8 DEFAULT NULL,
    min_count bigint DEFAULT NULL, kind text DEFAULT 'all', min_size int DEFAULT 1,
    max_size int DEFAULT NULL, top_k bigint DEFAULT NULL, containing text[] DEFAULT NULL,
    params text[] DEFAULT NULL)
RETURNS TABLE (itemset text[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_mine_itemsets' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_itemsets IS 'the sets of items that many baskets hold';

CREATE FUNCTION mine_rules(table_expr text, min_support float8 DEFAULT NULL,
    min_confidence float8 DEFAULT 0.8, min_count bigint DEFAULT NULL, min_lift float8 DEFAULT NULL,
    max_size int DEFAULT NULL, max_consequent_size int DEFAULT NULL,
    consequent_in text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text[], count bigint, support float8,
               confidence float8, lift float8, leverage float8, conviction float8,
               antecedent_count bigint, consequent_count bigint)
AS 'MODULE_PATHNAME', 'pgp_mine_rules' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION mine_rules IS 'association rules: baskets with these items tend to hold those';

CREATE FUNCTION count_itemsets(table_expr text, itemsets_expr text, params text[] DEFAULT NULL)
RETURNS TABLE (itemset text[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_count_itemsets' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION count_itemsets IS 'how many baskets hold each of the given sets of items';

CREATE FUNCTION patternMatch(
    table_expr text, pattern float8[], k bigint DEFAULT NULL, metric text DEFAULT 'l2',
    max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0, params text[] DEFAULT NULL)
RETURNS TABLE (id bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_pattern_match' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION patternMatch IS 'the rows nearest to a pattern';

CREATE FUNCTION patternMatch_as(
    id_type anyelement, table_expr text, pattern float8[], k bigint DEFAULT NULL,
    metric text DEFAULT 'l2', max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0,
    params text[] DEFAULT NULL)
RETURNS TABLE (id anyelement, distance float8)
AS 'MODULE_PATHNAME', 'pgp_pattern_match' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION patternMatch_as IS 'patternMatch for ids of the type of the first argument';

CREATE FUNCTION knn_join(
    table_expr text, query_expr text, k bigint DEFAULT NULL, metric text DEFAULT 'l2',
    max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0, scale text DEFAULT 'none',
    exclude_self bool DEFAULT false, missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (query_id bigint, id bigint, rank bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_knn_join' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION knn_join IS 'the nearest rows for each of many queries';

CREATE FUNCTION knn_join_as(
    id_type anyelement, table_expr text, query_expr text, k bigint DEFAULT NULL,
    metric text DEFAULT 'l2', max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0,
    scale text DEFAULT 'none', exclude_self bool DEFAULT false, missing text DEFAULT 'impute',
    params text[] DEFAULT NULL)
RETURNS TABLE (query_id anyelement, id anyelement, rank bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_knn_join' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION knn_join_as IS 'knn_join for ids of the type of the first argument';

CREATE FUNCTION knn_classify(
    train_expr text, test_expr text, k bigint DEFAULT 5, metric text DEFAULT 'mixed_euclidean',
    weights text DEFAULT 'uniform', smoothing float8 DEFAULT 0, scale text DEFAULT 'none',
    exclude_self bool DEFAULT false, missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (id bigint, label text, confidence float8, votes jsonb)
AS 'MODULE_PATHNAME', 'pgp_knn_classify' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION knn_classify IS 'predicts labels by a vote of the nearest rows';

CREATE FUNCTION knn_classify_as(
    id_type anyelement, train_expr text, test_expr text, k bigint DEFAULT 5,
    metric text DEFAULT 'mixed_euclidean', weights text DEFAULT 'uniform',
    smoothing float8 DEFAULT 0, scale text DEFAULT 'none', exclude_self bool DEFAULT false,
    missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (id anyelement, label text, confidence float8, votes jsonb)
AS 'MODULE_PATHNAME', 'pgp_knn_classify' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION knn_classify_as IS 'knn_classify for ids of the type of the first argument';

CREATE FUNCTION knn_regress(
    train_expr text, test_expr text, k bigint DEFAULT 5, metric text DEFAULT 'mixed_euclidean',
    weights text DEFAULT 'uniform', smoothing float8 DEFAULT 0, scale text DEFAULT 'none',
    exclude_self bool DEFAULT false, missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (id bigint, prediction float8)
AS 'MODULE_PATHNAME', 'pgp_knn_regress' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION knn_regress IS 'predicts numbers as the mean of the nearest rows';

CREATE FUNCTION knn_regress_as(
    id_type anyelement, train_expr text, test_expr text, k bigint DEFAULT 5,
    metric text DEFAULT 'mixed_euclidean', weights text DEFAULT 'uniform',
    smoothing float8 DEFAULT 0, scale text DEFAULT 'none', exclude_self bool DEFAULT false,
    missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (id anyelement, prediction float8)
AS 'MODULE_PATHNAME', 'pgp_knn_regress' LANGUAGE c STABLE PARALLEL UNSAFE;
COMMENT ON FUNCTION knn_regress_as IS 'knn_regress for ids of the type of the first argument';


CREATE FUNCTION pg_patterns_shard_itemsets(request text, table_expr text,
    containing text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (reply text)
AS 'MODULE_PATHNAME', 'pgp_shard_itemsets' LANGUAGE c STABLE PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION pg_patterns_shard_itemsets IS 'internal: answers cluster_mine_itemsets';

CREATE FUNCTION pg_patterns_shard_episodes(request text, table_expr text,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped',
  ordered boolean DEFAULT true, repeats boolean DEFAULT true, starts_with text DEFAULT NULL,
  ends_with text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (reply text)
AS 'MODULE_PATHNAME', 'pgp_shard_episodes' LANGUAGE c STABLE PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION pg_patterns_shard_episodes IS 'internal: answers cluster_mine_episodes';

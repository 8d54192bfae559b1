CREATE FUNCTION patternMatch(table_expr text, pattern float8[], k bigint DEFAULT NULL,
  metric text DEFAULT 'l2', max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0,
  params text[] DEFAULT NULL)
RETURNS TABLE (id bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_pattern_match' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION patternMatch(text, float8[], bigint, text, float8, float8, text[])
IS 'the rows nearest to a pattern';

CREATE FUNCTION patternMatch_as(id_type anyelement, table_expr text, pattern float8[],
  k bigint DEFAULT NULL, metric text DEFAULT 'l2', max_distance float8 DEFAULT NULL,
  smoothing float8 DEFAULT 0, params text[] DEFAULT NULL)
RETURNS TABLE (id anyelement, distance float8)
AS 'MODULE_PATHNAME', 'pgp_pattern_match' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION patternMatch_as(anyelement, text, float8[], bigint, text, float8, float8,
  text[]) IS 'patternMatch for ids of the type of the first argument';

CREATE FUNCTION knn_join(table_expr text, query_expr text, k bigint DEFAULT NULL,
  metric text DEFAULT 'l2', max_distance float8 DEFAULT NULL, smoothing float8 DEFAULT 0,
  scale text DEFAULT 'none', exclude_self boolean DEFAULT false, missing text DEFAULT 'impute',
  params text[] DEFAULT NULL)
RETURNS TABLE (query_id bigint, id bigint, rank bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_knn_join' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION knn_join(text, text, bigint, text, float8, float8, text, boolean, text, text[])
IS 'the nearest rows for each of many queries';

CREATE FUNCTION knn_join_as(id_type anyelement, table_expr text, query_expr text,
  k bigint DEFAULT NULL, metric text DEFAULT 'l2', max_distance float8 DEFAULT NULL,
  smoothing float8 DEFAULT 0, scale text DEFAULT 'none', exclude_self boolean DEFAULT false,
  missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (query_id anyelement, id anyelement, rank bigint, distance float8)
AS 'MODULE_PATHNAME', 'pgp_knn_join' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION knn_join_as(anyelement, text, text, bigint, text, float8, float8, text, boolean,
  text, text[]) IS 'knn_join for ids of the type of the first argument';

CREATE FUNCTION knn_classify(train_expr text, test_expr text, k bigint DEFAULT 5,
  metric text DEFAULT 'mixed_euclidean', weights text DEFAULT 'uniform', smoothing float8 DEFAULT 0,
  scale text DEFAULT 'none', exclude_self boolean DEFAULT false, missing text DEFAULT 'impute',
  params text[] DEFAULT NULL)
RETURNS TABLE (id bigint, label text, confidence float8, votes jsonb)
AS 'MODULE_PATHNAME', 'pgp_knn_classify' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION knn_classify(text, text, bigint, text, text, float8, text, boolean, text,
  text[]) IS 'predicts labels by a vote of the nearest rows';

CREATE FUNCTION knn_classify_as(id_type anyelement, train_expr text, test_expr text,
  k bigint DEFAULT 5, metric text DEFAULT 'mixed_euclidean', weights text DEFAULT 'uniform',
  smoothing float8 DEFAULT 0, scale text DEFAULT 'none', exclude_self boolean DEFAULT false,
  missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (id anyelement, label text, confidence float8, votes jsonb)
AS 'MODULE_PATHNAME', 'pgp_knn_classify' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION knn_classify_as(anyelement, text, text, bigint, text, text, float8, text,
  boolean, text, text[]) IS 'knn_classify for ids of the type of the first argument';

CREATE FUNCTION knn_regress(train_expr text, test_expr text, k bigint DEFAULT 5,
  metric text DEFAULT 'mixed_euclidean', weights text DEFAULT 'uniform', smoothing float8 DEFAULT 0,
  scale text DEFAULT 'none', exclude_self boolean DEFAULT false, missing text DEFAULT 'impute',
  params text[] DEFAULT NULL)
RETURNS TABLE (id bigint, prediction float8)
AS 'MODULE_PATHNAME', 'pgp_knn_regress' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION knn_regress(text, text, bigint, text, text, float8, text, boolean, text, text[])
IS 'predicts numbers as the mean of the nearest rows';

CREATE FUNCTION knn_regress_as(id_type anyelement, train_expr text, test_expr text,
  k bigint DEFAULT 5, metric text DEFAULT 'mixed_euclidean', weights text DEFAULT 'uniform',
  smoothing float8 DEFAULT 0, scale text DEFAULT 'none', exclude_self boolean DEFAULT false,
  missing text DEFAULT 'impute', params text[] DEFAULT NULL)
RETURNS TABLE (id anyelement, prediction float8)
AS 'MODULE_PATHNAME', 'pgp_knn_regress' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION knn_regress_as(anyelement, text, text, bigint, text, text, float8, text,
  boolean, text, text[]) IS 'knn_regress for ids of the type of the first argument';

CREATE FUNCTION bit_pattern(bits varbit) RETURNS float8[]
AS 'MODULE_PATHNAME', 'pgp_bit_pattern' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bit_pattern(varbit) IS 'a bit string as a pattern for hamming and jaccard';

CREATE FUNCTION mine_itemsets(table_expr text, min_support float8 DEFAULT NULL,
  min_count bigint DEFAULT NULL, kind text DEFAULT 'all', min_size int DEFAULT 1,
  max_size int DEFAULT NULL, top_k bigint DEFAULT NULL, containing text[] DEFAULT NULL,
  params text[] DEFAULT NULL)
RETURNS TABLE (itemset text[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_mine_itemsets' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_itemsets(text, float8, bigint, text, int, int, bigint, text[], text[])
IS 'the sets of items that many baskets hold';

CREATE FUNCTION mine_rules(table_expr text, min_support float8 DEFAULT NULL,
  min_confidence float8 DEFAULT 0.8, min_count bigint DEFAULT NULL, min_lift float8 DEFAULT NULL,
  max_size int DEFAULT NULL, max_consequent_size int DEFAULT NULL,
  consequent_in text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text[], count bigint, support float8,
  confidence float8, lift float8, leverage float8, conviction float8, antecedent_count bigint,
  consequent_count bigint)
AS 'MODULE_PATHNAME', 'pgp_mine_rules' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_rules(text, float8, float8, bigint, float8, int, int, text[], text[])
IS 'association rules: baskets with these items tend to hold those';

CREATE FUNCTION count_itemsets(table_expr text, itemsets_expr text, params text[] DEFAULT NULL)
RETURNS TABLE (itemset text[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_count_itemsets' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION count_itemsets(text, text, text[])
IS 'how many baskets hold each of the given sets of items';

CREATE FUNCTION mine_top_rules(table_expr text, top_k bigint DEFAULT 20,
  order_by text DEFAULT 'leverage', max_p float8 DEFAULT 0.05, min_support float8 DEFAULT NULL,
  min_count bigint DEFAULT NULL, min_confidence float8 DEFAULT 0, max_size int DEFAULT 4,
  antecedent_in text[] DEFAULT NULL, consequent_in text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text, count bigint, support float8, confidence float8,
  lift float8, leverage float8, improvement float8, p_value float8)
AS 'MODULE_PATHNAME', 'pgp_mine_top_rules' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_top_rules(text, bigint, text, float8, float8, bigint, float8, int, text[],
  text[], text[]) IS 'the best association rules that are neither redundant nor due to chance';

CREATE FUNCTION count_rules(table_expr text, rules_expr text, params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text[], count bigint, support float8,
  confidence float8, lift float8, leverage float8, conviction float8, antecedent_count bigint,
  consequent_count bigint)
AS 'MODULE_PATHNAME', 'pgp_count_rules' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION count_rules(text, text, text[])
IS 'how well each of the given rules holds in these baskets';

CREATE FUNCTION recommend(rules_expr text, baskets_expr text, k bigint DEFAULT 5,
  params text[] DEFAULT NULL)
RETURNS TABLE (basket text, rank bigint, item text, score float8, antecedent text[])
AS 'MODULE_PATHNAME', 'pgp_recommend' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION recommend(text, text, bigint, text[])
IS 'the best items that the given rules offer to each basket';

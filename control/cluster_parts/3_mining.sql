-- Mining. The coordinator is C++, and talks to the shards' pg_patterns_shard_* functions.

CREATE FUNCTION patterns_cluster.exchange(
  shards patterns_cluster.shards, call text, requests text[], max_results int)
RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  replies CONSTANT patterns_cluster.reply[] :=
    patterns_cluster.ask(shards, 'head, NULL, NULL', call, '', max_results, requests);
BEGIN
  RETURN ARRAY(SELECT a FROM unnest(replies));
END $$;

CREATE FUNCTION cluster_mine_itemsets(
  cluster text, table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  kind text DEFAULT 'all', min_size int DEFAULT 1, max_size int DEFAULT NULL,
  top_k bigint DEFAULT NULL, containing text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (itemset text[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_cluster_mine_itemsets' LANGUAGE c
SET search_path = pg_catalog, pg_temp SET pg_patterns.device = cpu;
COMMENT ON FUNCTION cluster_mine_itemsets(
  text, text, float8, bigint, text, int, int, bigint, text[], text[])
IS 'mine_itemsets on the union of a cluster''s shards';

CREATE FUNCTION cluster_mine_episodes(
  cluster text, table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', ordered boolean DEFAULT true,
  repeats boolean DEFAULT true, min_size int DEFAULT 1, max_size int DEFAULT NULL,
  top_k bigint DEFAULT NULL, starts_with text DEFAULT NULL, ends_with text DEFAULT NULL,
  params text[] DEFAULT NULL)
RETURNS TABLE (episode text[], size int, count bigint, support float8, sequences bigint)
AS 'MODULE_PATHNAME', 'pgp_cluster_mine_episodes' LANGUAGE c
SET search_path = pg_catalog, pg_temp SET pg_patterns.device = cpu
SET extra_float_digits = 3 SET IntervalStyle = postgres;
COMMENT ON FUNCTION cluster_mine_episodes(
  text, text, float8, bigint, anycompatible, anycompatible, anycompatible, boolean, text, boolean,
  boolean, int, int, bigint, text, text, text[])
IS 'mine_episodes on the union of a cluster''s shards';

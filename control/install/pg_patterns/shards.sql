CREATE FUNCTION pg_patterns_shard_itemsets(request text, table_expr text,
  containing text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (reply text)
AS 'MODULE_PATHNAME', 'pgp_shard_itemsets' LANGUAGE c STABLE ROWS 1;
COMMENT ON FUNCTION pg_patterns_shard_itemsets(text, text, text[], text[])
IS 'internal: answers cluster_mine_itemsets';

CREATE FUNCTION pg_patterns_shard_episodes(request text, table_expr text,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', ordered boolean DEFAULT true,
  repeats boolean DEFAULT true, starts_with text DEFAULT NULL, ends_with text DEFAULT NULL,
  params text[] DEFAULT NULL)
RETURNS TABLE (reply text)
AS 'MODULE_PATHNAME', 'pgp_shard_episodes' LANGUAGE c STABLE ROWS 1;
COMMENT ON FUNCTION pg_patterns_shard_episodes(text, text, anycompatible, anycompatible,
  anycompatible, boolean, text, boolean, boolean, text, text, text[])
IS 'internal: answers cluster_mine_episodes';

CREATE FUNCTION pg_patterns_shard_params(table_expr text, params text[], styles text[])
RETURNS text[]
AS 'MODULE_PATHNAME', 'pgp_shard_params' LANGUAGE c STABLE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION pg_patterns_shard_params(text, text[], text[])
IS 'internal: reads a cluster function''s params as its caller would';

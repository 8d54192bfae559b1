CREATE FUNCTION mine_sequences(
  table_expr text, min_support float8 DEFAULT NULL, min_count bigint DEFAULT NULL,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, kind text DEFAULT 'all', min_size int DEFAULT 1,
  max_size int DEFAULT NULL, top_k bigint DEFAULT NULL, containing text[] DEFAULT NULL,
  params text[] DEFAULT NULL)
RETURNS TABLE (items text[], steps int[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_mine_sequences' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_sequences(
  text, float8, bigint, anycompatible, anycompatible, anycompatible, text, int, int, bigint, text[],
  text[])
IS 'the series of item sets that many sequences go through';

CREATE FUNCTION count_episode_rules(
  table_expr text, rules_expr text,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text, count bigint, support float8, confidence float8,
               triggers bigint, hits bigint, baseline float8, lift float8,
               lag_p10 float8, lag_median float8, lag_p90 float8)
AS 'MODULE_PATHNAME', 'pgp_count_episode_rules' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION count_episode_rules(
  text, text, anycompatible, anycompatible, anycompatible, boolean, text, text[])
IS 'how well the given rules hold in an event log, beside chance';

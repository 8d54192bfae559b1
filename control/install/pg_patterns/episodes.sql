CREATE FUNCTION mine_episodes(table_expr text, min_support float8 DEFAULT NULL,
  min_count bigint DEFAULT NULL, max_span anycompatible DEFAULT NULL,
  min_gap anycompatible DEFAULT NULL, max_gap anycompatible DEFAULT NULL,
  contiguous boolean DEFAULT false, frequency text DEFAULT 'non_overlapped',
  ordered boolean DEFAULT true, repeats boolean DEFAULT true, min_size int DEFAULT 1,
  max_size int DEFAULT NULL, top_k bigint DEFAULT NULL, starts_with text DEFAULT NULL,
  ends_with text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (episode text[], size int, count bigint, support float8, sequences bigint)
AS 'MODULE_PATHNAME', 'pgp_mine_episodes' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_episodes(text, float8, bigint, anycompatible, anycompatible, anycompatible,
  boolean, text, boolean, boolean, int, int, bigint, text, text, text[])
IS 'the frequent episodes of an event log';

CREATE FUNCTION mine_episode_rules(table_expr text, min_support float8 DEFAULT NULL,
  min_confidence float8 DEFAULT 0.8, min_count bigint DEFAULT NULL,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', repeats boolean DEFAULT true, max_size int DEFAULT NULL,
  starts_with text DEFAULT NULL, ends_with text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text, count bigint, support float8, confidence float8)
AS 'MODULE_PATHNAME', 'pgp_mine_episode_rules' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_episode_rules(text, float8, float8, bigint, anycompatible, anycompatible,
  anycompatible, boolean, text, boolean, int, text, text, text[])
IS 'which event tends to follow which episode';

CREATE FUNCTION count_episodes(table_expr text, episodes_expr text,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', ordered boolean DEFAULT true, params text[] DEFAULT NULL)
RETURNS TABLE (episode text[], size int, count bigint, support float8, sequences bigint)
AS 'MODULE_PATHNAME', 'pgp_count_episodes' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION count_episodes(text, text, anycompatible, anycompatible, anycompatible, boolean,
  text, boolean, text[]) IS 'how often the given episodes occur in an event log';

CREATE FUNCTION episode_occurrences(table_expr text, episode text[],
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', ordered boolean DEFAULT true, params text[] DEFAULT NULL)
RETURNS TABLE (sequence text, first_time text, last_time text, times text[])
AS 'MODULE_PATHNAME', 'pgp_episode_occurrences' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION episode_occurrences(text, text[], anycompatible, anycompatible, anycompatible,
  boolean, text, boolean, text[]) IS 'the times of an episode''s counted occurrences';

CREATE FUNCTION mine_sequences(table_expr text, min_support float8 DEFAULT NULL,
  min_count bigint DEFAULT NULL, max_span anycompatible DEFAULT NULL,
  min_gap anycompatible DEFAULT NULL, max_gap anycompatible DEFAULT NULL, kind text DEFAULT 'all',
  min_size int DEFAULT 1, max_size int DEFAULT NULL, top_k bigint DEFAULT NULL,
  containing text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (items text[], steps int[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_mine_sequences' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_sequences(text, float8, bigint, anycompatible, anycompatible,
  anycompatible, text, int, int, bigint, text[], text[])
IS 'the series of item sets that many sequences go through';

CREATE FUNCTION count_episode_rules(table_expr text, rules_expr text,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, contiguous boolean DEFAULT false,
  frequency text DEFAULT 'non_overlapped', params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text, count bigint, support float8, confidence float8,
  triggers bigint, hits bigint, baseline float8, lift float8, lag_p10 float8, lag_median float8,
  lag_p90 float8)
AS 'MODULE_PATHNAME', 'pgp_count_episode_rules' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION count_episode_rules(text, text, anycompatible, anycompatible, anycompatible,
  boolean, text, text[]) IS 'how well the given rules hold in an event log, beside chance';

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

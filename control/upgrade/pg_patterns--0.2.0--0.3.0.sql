\echo Use "ALTER EXTENSION pg_patterns UPDATE" to load this file. \quit

-- <~> made pgvector's operator of that name ambiguous. No command renames an operator, and dropping
-- it would drop the indexes. Operator classes and views refer to it by its OID, which stays.
UPDATE pg_catalog.pg_operator SET oprname = '<~~>'
WHERE oid IN ('<~>(real[], bytea)'::pg_catalog.regoperator::pg_catalog.oid,
              '<~>(float8[], bytea)'::pg_catalog.regoperator::pg_catalog.oid);

CREATE FUNCTION count_sequences(table_expr text, patterns_expr text,
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (items text[], steps int[], size int, count bigint, support float8)
AS 'MODULE_PATHNAME', 'pgp_count_sequences' LANGUAGE c STABLE SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION count_sequences(text, text, anycompatible, anycompatible, anycompatible, text[])
IS 'how many sequences have the given sequential patterns';

CREATE FUNCTION sequence_occurrences(table_expr text, items text[], steps int[],
  max_span anycompatible DEFAULT NULL, min_gap anycompatible DEFAULT NULL,
  max_gap anycompatible DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (sequence text, times text[])
AS 'MODULE_PATHNAME', 'pgp_sequence_occurrences' LANGUAGE c STABLE SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION sequence_occurrences(text, text[], int[], anycompatible, anycompatible,
  anycompatible, text[]) IS 'the sequences that have a sequential pattern, with its times';

CREATE FUNCTION funnel(table_expr text, steps text[], max_span anycompatible DEFAULT NULL,
  min_gap anycompatible DEFAULT NULL, max_gap anycompatible DEFAULT NULL,
  contiguous boolean DEFAULT false, without text[] DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (sequence text, reached int, times text[])
AS 'MODULE_PATHNAME', 'pgp_funnel' LANGUAGE c STABLE SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION funnel(text, text[], anycompatible, anycompatible, anycompatible, boolean,
  text[], text[]) IS 'how far each sequence gets through the given steps, and when';

CREATE FUNCTION series_anomalies(series_expr text, window_size int, k int DEFAULT 3,
  per_series boolean DEFAULT true, scale text DEFAULT 'zscore', step anycompatible DEFAULT NULL,
  max_fill int DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, rank int, first_time text, last_time text, distance float8,
  nearest_series text, nearest_time text)
AS 'MODULE_PATHNAME', 'pgp_series_anomalies' LANGUAGE c STABLE SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION series_anomalies(text, int, int, boolean, text, anycompatible, int, text[])
IS 'the stretches of time series that are least like any other';

CREATE FUNCTION series_motifs(series_expr text, window_size int, k int DEFAULT 3,
  per_series boolean DEFAULT true, scale text DEFAULT 'zscore', step anycompatible DEFAULT NULL,
  max_fill int DEFAULT NULL, max_distance float8 DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, motif int, first_time text, last_time text, distance float8)
AS 'MODULE_PATHNAME', 'pgp_series_motifs' LANGUAGE c STABLE SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION series_motifs(text, int, int, boolean, text, anycompatible, int, float8, text[])
IS 'the shapes that repeat most closely in time series, with each place';

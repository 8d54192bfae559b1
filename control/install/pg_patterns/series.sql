CREATE FUNCTION match_series(series_expr text, pattern float8[], k bigint DEFAULT NULL,
  metric text DEFAULT 'l2', max_distance float8 DEFAULT NULL, scale text DEFAULT 'zscore',
  exclusion int DEFAULT NULL, band int DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, start bigint, first_time text, last_time text, distance float8)
AS 'MODULE_PATHNAME', 'pgp_match_series' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION match_series(text, float8[], bigint, text, float8, text, int, int, text[])
IS 'the stretches of time series that are most like a pattern';

CREATE FUNCTION series_profile(series_expr text, window_size int, scale text DEFAULT 'zscore',
  exclusion int DEFAULT NULL, other_expr text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, start bigint, first_time text, distance float8, nearest_series text,
  nearest_start bigint, nearest_time text)
AS 'MODULE_PATHNAME', 'pgp_series_profile' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION series_profile(text, int, text, int, text, text[])
IS 'the nearest other window to every window of time series, for motifs and anomalies';

CREATE FUNCTION series_anomalies(series_expr text, window_size int, k int DEFAULT 3,
  per_series boolean DEFAULT true, scale text DEFAULT 'zscore', step anycompatible DEFAULT NULL,
  max_fill int DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, rank int, first_time text, last_time text, distance float8,
  nearest_series text, nearest_time text)
AS 'MODULE_PATHNAME', 'pgp_series_anomalies' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION series_anomalies(text, int, int, boolean, text, anycompatible, int, text[])
IS 'the stretches of time series that are least like any other';

CREATE FUNCTION series_motifs(series_expr text, window_size int, k int DEFAULT 3,
  per_series boolean DEFAULT true, scale text DEFAULT 'zscore', step anycompatible DEFAULT NULL,
  max_fill int DEFAULT NULL, max_distance float8 DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, motif int, first_time text, last_time text, distance float8)
AS 'MODULE_PATHNAME', 'pgp_series_motifs' LANGUAGE c
STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION series_motifs(text, int, int, boolean, text, anycompatible, int, float8, text[])
IS 'the shapes that repeat most closely in time series, with each place';

\echo Use "ALTER EXTENSION pg_patterns UPDATE" to load this file. \quit

COMMENT ON FUNCTION pg_patterns_row_estimate(internal)
IS 'tells the planner how many rows a call returns';
ALTER FUNCTION knn_join(text, text, bigint, text, float8, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_join_as(
  anyelement, text, text, bigint, text, float8, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION mine_episode_rules(
  text, float8, float8, bigint, anycompatible, anycompatible, anycompatible, boolean, text, boolean,
  int, text, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION count_episodes(
  text, text, anycompatible, anycompatible, anycompatible, boolean, text, boolean, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION episode_occurrences(
  text, text[], anycompatible, anycompatible, anycompatible, boolean, text, boolean, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION mine_rules(text, float8, float8, bigint, float8, int, int, text[], text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION count_itemsets(text, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_classify(text, text, bigint, text, text, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_classify_as(
  anyelement, text, text, bigint, text, text, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_regress(text, text, bigint, text, text, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;
ALTER FUNCTION knn_regress_as(
  anyelement, text, text, bigint, text, text, float8, text, bool, text, text[])
SUPPORT pg_patterns_row_estimate;

CREATE FUNCTION pg_patterns_shard_params(table_expr text, params text[], styles text[])
RETURNS text[]
AS 'MODULE_PATHNAME', 'pgp_shard_params' LANGUAGE c STABLE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION pg_patterns_shard_params(text, text[], text[])
IS 'internal: reads a cluster function''s params as its caller would';

COMMENT ON FUNCTION pg_patterns_release() IS 'drops the kept inputs that only this connection used';

CREATE FUNCTION pg_patterns_engine()
RETURNS TABLE (pid int, connections int, calls bigint, host_bytes bigint, gpu_bytes bigint)
AS 'MODULE_PATHNAME', 'pgp_engine' LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION pg_patterns_engine() IS 'the server''s engine, if it runs';

CREATE FUNCTION pg_patterns_resident()
RETURNS TABLE (database name, source text, rows bigint, host_bytes bigint, gpu_bytes bigint,
               hits bigint, last_used timestamptz)
AS 'MODULE_PATHNAME', 'pgp_resident' LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 20;
COMMENT ON FUNCTION pg_patterns_resident() IS 'the decoded inputs that are kept in memory';

CREATE FUNCTION bit_pattern(bits varbit) RETURNS float8[]
AS 'MODULE_PATHNAME', 'pgp_bit_pattern' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bit_pattern(varbit) IS 'a bit string as a pattern for hamming and jaccard';
CREATE FUNCTION pg_patterns_index_handler(internal) RETURNS index_am_handler
AS 'MODULE_PATHNAME', 'pgp_index_handler' LANGUAGE c;
COMMENT ON FUNCTION pg_patterns_index_handler(internal) IS 'the access method patterns';

CREATE ACCESS METHOD patterns TYPE INDEX HANDLER pg_patterns_index_handler;
COMMENT ON ACCESS METHOD patterns IS 'exact nearest neighbours, with columns to filter by';

-- Features
CREATE FUNCTION pg_patterns_distance(real[], bytea) RETURNS float8
AS 'MODULE_PATHNAME', 'pgp_pattern_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION pg_patterns_distance(real[], bytea)
IS 'internal: the order in which patternMatch reads an index';
CREATE OPERATOR <~> (LEFTARG = real[], RIGHTARG = bytea, FUNCTION = pg_patterns_distance);
CREATE OPERATOR CLASS float4_array_ops DEFAULT FOR TYPE real[] USING patterns AS
    OPERATOR 1 <~> (real[], bytea) FOR ORDER BY float_ops;

CREATE FUNCTION pg_patterns_distance(float8[], bytea) RETURNS float8
AS 'MODULE_PATHNAME', 'pgp_pattern_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION pg_patterns_distance(float8[], bytea)
IS 'internal: the order in which patternMatch reads an index';
CREATE OPERATOR <~> (LEFTARG = float8[], RIGHTARG = bytea, FUNCTION = pg_patterns_distance);
CREATE OPERATOR CLASS float8_array_ops DEFAULT FOR TYPE float8[] USING patterns AS
    OPERATOR 1 <~> (float8[], bytea) FOR ORDER BY float_ops;

-- As <~>, it would make pgvector's own <~> ambiguous between a varbit and a literal.
CREATE FUNCTION pg_patterns_distance(bit, bytea) RETURNS float8
AS 'MODULE_PATHNAME', 'pgp_pattern_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION pg_patterns_distance(bit, bytea)
IS 'internal: the order in which patternMatch reads an index';
CREATE OPERATOR <~~> (LEFTARG = bit, RIGHTARG = bytea, FUNCTION = pg_patterns_distance);
CREATE OPERATOR CLASS bit_ops DEFAULT FOR TYPE bit USING patterns AS
    OPERATOR 1 <~~> (bit, bytea) FOR ORDER BY float_ops;

-- Filter columns
CREATE OPERATOR FAMILY integer_ops USING patterns;
CREATE OPERATOR CLASS int2_ops DEFAULT FOR TYPE int2 USING patterns FAMILY integer_ops AS
    OPERATOR 1 < (int2, int2), OPERATOR 2 <= (int2, int2), OPERATOR 3 = (int2, int2),
    OPERATOR 4 >= (int2, int2), OPERATOR 5 > (int2, int2), OPERATOR 1 < (int2, int4),
    OPERATOR 2 <= (int2, int4), OPERATOR 3 = (int2, int4), OPERATOR 4 >= (int2, int4),
    OPERATOR 5 > (int2, int4), OPERATOR 1 < (int2, int8), OPERATOR 2 <= (int2, int8),
    OPERATOR 3 = (int2, int8), OPERATOR 4 >= (int2, int8), OPERATOR 5 > (int2, int8);
CREATE OPERATOR CLASS int4_ops DEFAULT FOR TYPE int4 USING patterns FAMILY integer_ops AS
    OPERATOR 1 < (int4, int2), OPERATOR 2 <= (int4, int2), OPERATOR 3 = (int4, int2),
    OPERATOR 4 >= (int4, int2), OPERATOR 5 > (int4, int2), OPERATOR 1 < (int4, int4),
    OPERATOR 2 <= (int4, int4), OPERATOR 3 = (int4, int4), OPERATOR 4 >= (int4, int4),
    OPERATOR 5 > (int4, int4), OPERATOR 1 < (int4, int8), OPERATOR 2 <= (int4, int8),
    OPERATOR 3 = (int4, int8), OPERATOR 4 >= (int4, int8), OPERATOR 5 > (int4, int8);
CREATE OPERATOR CLASS int8_ops DEFAULT FOR TYPE int8 USING patterns FAMILY integer_ops AS
    OPERATOR 1 < (int8, int2), OPERATOR 2 <= (int8, int2), OPERATOR 3 = (int8, int2),
    OPERATOR 4 >= (int8, int2), OPERATOR 5 > (int8, int2), OPERATOR 1 < (int8, int4),
    OPERATOR 2 <= (int8, int4), OPERATOR 3 = (int8, int4), OPERATOR 4 >= (int8, int4),
    OPERATOR 5 > (int8, int4), OPERATOR 1 < (int8, int8), OPERATOR 2 <= (int8, int8),
    OPERATOR 3 = (int8, int8), OPERATOR 4 >= (int8, int8), OPERATOR 5 > (int8, int8);

CREATE OPERATOR FAMILY datetime_ops USING patterns;
CREATE OPERATOR CLASS date_ops DEFAULT FOR TYPE date USING patterns FAMILY datetime_ops AS
    OPERATOR 1 < (date, date), OPERATOR 2 <= (date, date), OPERATOR 3 = (date, date),
    OPERATOR 4 >= (date, date), OPERATOR 5 > (date, date), OPERATOR 1 < (date, timestamp),
    OPERATOR 2 <= (date, timestamp), OPERATOR 3 = (date, timestamp),
    OPERATOR 4 >= (date, timestamp), OPERATOR 5 > (date, timestamp),
    OPERATOR 1 < (date, timestamptz), OPERATOR 2 <= (date, timestamptz),
    OPERATOR 3 = (date, timestamptz), OPERATOR 4 >= (date, timestamptz),
    OPERATOR 5 > (date, timestamptz);
CREATE OPERATOR CLASS timestamp_ops DEFAULT FOR TYPE timestamp USING patterns FAMILY datetime_ops AS
    OPERATOR 1 < (timestamp, date), OPERATOR 2 <= (timestamp, date), OPERATOR 3 = (timestamp, date),
    OPERATOR 4 >= (timestamp, date), OPERATOR 5 > (timestamp, date),
    OPERATOR 1 < (timestamp, timestamp), OPERATOR 2 <= (timestamp, timestamp),
    OPERATOR 3 = (timestamp, timestamp), OPERATOR 4 >= (timestamp, timestamp),
    OPERATOR 5 > (timestamp, timestamp), OPERATOR 1 < (timestamp, timestamptz),
    OPERATOR 2 <= (timestamp, timestamptz), OPERATOR 3 = (timestamp, timestamptz),
    OPERATOR 4 >= (timestamp, timestamptz), OPERATOR 5 > (timestamp, timestamptz);
CREATE OPERATOR CLASS timestamptz_ops DEFAULT FOR TYPE timestamptz USING patterns FAMILY datetime_ops AS
    OPERATOR 1 < (timestamptz, date), OPERATOR 2 <= (timestamptz, date),
    OPERATOR 3 = (timestamptz, date), OPERATOR 4 >= (timestamptz, date),
    OPERATOR 5 > (timestamptz, date), OPERATOR 1 < (timestamptz, timestamp),
    OPERATOR 2 <= (timestamptz, timestamp), OPERATOR 3 = (timestamptz, timestamp),
    OPERATOR 4 >= (timestamptz, timestamp), OPERATOR 5 > (timestamptz, timestamp),
    OPERATOR 1 < (timestamptz, timestamptz), OPERATOR 2 <= (timestamptz, timestamptz),
    OPERATOR 3 = (timestamptz, timestamptz), OPERATOR 4 >= (timestamptz, timestamptz),
    OPERATOR 5 > (timestamptz, timestamptz);

CREATE OPERATOR CLASS bool_ops DEFAULT FOR TYPE bool USING patterns AS OPERATOR 3 =;
CREATE OPERATOR CLASS uuid_ops DEFAULT FOR TYPE uuid USING patterns AS
    OPERATOR 3 =, FUNCTION 1 (uuid) uuid_hash_extended(uuid, int8);
CREATE OPERATOR CLASS text_ops DEFAULT FOR TYPE text USING patterns AS
    OPERATOR 3 =, FUNCTION 1 (text) hashtextextended(text, int8);
CREATE OPERATOR CLASS bpchar_ops DEFAULT FOR TYPE bpchar USING patterns AS
    OPERATOR 3 =, FUNCTION 1 (bpchar) hashbpcharextended(bpchar, int8);
CREATE FUNCTION mine_top_rules(table_expr text, top_k bigint DEFAULT 20,
    order_by text DEFAULT 'leverage', max_p float8 DEFAULT 0.05, min_support float8 DEFAULT NULL,
    min_count bigint DEFAULT NULL, min_confidence float8 DEFAULT 0, max_size int DEFAULT 4,
    antecedent_in text[] DEFAULT NULL, consequent_in text[] DEFAULT NULL,
    params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text, count bigint, support float8, confidence float8,
               lift float8, leverage float8, improvement float8, p_value float8)
AS 'MODULE_PATHNAME', 'pgp_mine_top_rules' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION mine_top_rules(text, bigint, text, float8, float8, bigint, float8, int, text[],
    text[], text[])
IS 'the best association rules that are neither redundant nor due to chance';

CREATE FUNCTION count_rules(table_expr text, rules_expr text, params text[] DEFAULT NULL)
RETURNS TABLE (antecedent text[], consequent text[], count bigint, support float8,
               confidence float8, lift float8, leverage float8, conviction float8,
               antecedent_count bigint, consequent_count bigint)
AS 'MODULE_PATHNAME', 'pgp_count_rules' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION count_rules(text, text, text[])
IS 'how well each of the given rules holds in these baskets';

CREATE FUNCTION recommend(rules_expr text, baskets_expr text, k bigint DEFAULT 5,
    params text[] DEFAULT NULL)
RETURNS TABLE (basket text, rank bigint, item text, score float8, antecedent text[])
AS 'MODULE_PATHNAME', 'pgp_recommend' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION recommend(text, text, bigint, text[])
IS 'the best items that the given rules offer to each basket';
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
CREATE FUNCTION match_series(
  series_expr text, pattern float8[], k bigint DEFAULT NULL, metric text DEFAULT 'l2',
  max_distance float8 DEFAULT NULL, scale text DEFAULT 'zscore', exclusion int DEFAULT NULL,
  band int DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, start bigint, first_time text, last_time text, distance float8)
AS 'MODULE_PATHNAME', 'pgp_match_series' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION match_series(text, float8[], bigint, text, float8, text, int, int, text[])
IS 'the stretches of time series that are most like a pattern';

CREATE FUNCTION series_profile(
  series_expr text, window_size int, scale text DEFAULT 'zscore', exclusion int DEFAULT NULL,
  other_expr text DEFAULT NULL, params text[] DEFAULT NULL)
RETURNS TABLE (series text, start bigint, first_time text, distance float8, nearest_series text,
               nearest_start bigint, nearest_time text)
AS 'MODULE_PATHNAME', 'pgp_series_profile' LANGUAGE c STABLE PARALLEL UNSAFE
SUPPORT pg_patterns_row_estimate;
COMMENT ON FUNCTION series_profile(text, int, text, int, text, text[])
IS 'the nearest other window to every window of time series, for motifs and anomalies';

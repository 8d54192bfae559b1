CREATE FUNCTION pg_patterns_index_handler(internal) RETURNS index_am_handler
AS 'MODULE_PATHNAME', 'pgp_index_handler' LANGUAGE c;
COMMENT ON FUNCTION pg_patterns_index_handler(internal) IS 'the access method patterns';

CREATE ACCESS METHOD patterns TYPE INDEX HANDLER pg_patterns_index_handler;
COMMENT ON ACCESS METHOD patterns IS 'exact nearest neighbours, with columns to filter by';

-- Features. Our operator's name must be none of pgvector's, or that one would become ambiguous.
CREATE FUNCTION pg_patterns_distance(real[], bytea) RETURNS float8
AS 'MODULE_PATHNAME', 'pgp_pattern_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION pg_patterns_distance(real[], bytea)
IS 'internal: the order in which patternMatch reads an index';
CREATE OPERATOR <~~> (LEFTARG = real[], RIGHTARG = bytea, FUNCTION = pg_patterns_distance);
CREATE OPERATOR CLASS float4_array_ops DEFAULT FOR TYPE real[] USING patterns AS
    OPERATOR 1 <~~> (real[], bytea) FOR ORDER BY float_ops;

CREATE FUNCTION pg_patterns_distance(float8[], bytea) RETURNS float8
AS 'MODULE_PATHNAME', 'pgp_pattern_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION pg_patterns_distance(float8[], bytea)
IS 'internal: the order in which patternMatch reads an index';
CREATE OPERATOR <~~> (LEFTARG = float8[], RIGHTARG = bytea, FUNCTION = pg_patterns_distance);
CREATE OPERATOR CLASS float8_array_ops DEFAULT FOR TYPE float8[] USING patterns AS
    OPERATOR 1 <~~> (float8[], bytea) FOR ORDER BY float_ops;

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

CREATE OPERATOR FAMILY float_ops USING patterns;
CREATE OPERATOR CLASS float4_ops DEFAULT FOR TYPE float4 USING patterns FAMILY float_ops AS
    OPERATOR 1 < (float4, float4), OPERATOR 2 <= (float4, float4), OPERATOR 3 = (float4, float4),
    OPERATOR 4 >= (float4, float4), OPERATOR 5 > (float4, float4), OPERATOR 1 < (float4, float8),
    OPERATOR 2 <= (float4, float8), OPERATOR 3 = (float4, float8), OPERATOR 4 >= (float4, float8),
    OPERATOR 5 > (float4, float8);
CREATE OPERATOR CLASS float8_ops DEFAULT FOR TYPE float8 USING patterns FAMILY float_ops AS
    OPERATOR 1 < (float8, float4), OPERATOR 2 <= (float8, float4), OPERATOR 3 = (float8, float4),
    OPERATOR 4 >= (float8, float4), OPERATOR 5 > (float8, float4), OPERATOR 1 < (float8, float8),
    OPERATOR 2 <= (float8, float8), OPERATOR 3 = (float8, float8), OPERATOR 4 >= (float8, float8),
    OPERATOR 5 > (float8, float8);
CREATE OPERATOR CLASS numeric_ops DEFAULT FOR TYPE numeric USING patterns AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >;
CREATE OPERATOR CLASS enum_ops DEFAULT FOR TYPE anyenum USING patterns AS OPERATOR 3 =;

CREATE FUNCTION pg_patterns_prewarm(index regclass, metric text DEFAULT 'l2') RETURNS bigint
AS 'MODULE_PATHNAME', 'pgp_prewarm' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION pg_patterns_prewarm(regclass, text)
IS 'loads an index''s copy for a metric, and returns its rows';

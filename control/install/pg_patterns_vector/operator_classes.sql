\echo Use "CREATE EXTENSION pg_patterns_vector" to load this file. \quit

CREATE FUNCTION pg_patterns_distance(vector, bytea) RETURNS float8
AS 'MODULE_PATHNAME', 'pgp_pattern_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION pg_patterns_distance(vector, bytea)
IS 'internal: the order in which patternMatch reads an index';
CREATE OPERATOR <~~> (LEFTARG = vector, RIGHTARG = bytea, FUNCTION = pg_patterns_distance);
CREATE OPERATOR CLASS vector_ops DEFAULT FOR TYPE vector USING patterns AS
    OPERATOR 1 <~~> (vector, bytea) FOR ORDER BY float_ops,
    OPERATOR 2 <-> (vector, vector) FOR ORDER BY float_ops,
    OPERATOR 3 <=> (vector, vector) FOR ORDER BY float_ops,
    OPERATOR 4 <#> (vector, vector) FOR ORDER BY float_ops,
    OPERATOR 5 <+> (vector, vector) FOR ORDER BY float_ops;

CREATE FUNCTION pg_patterns_distance(halfvec, bytea) RETURNS float8
AS 'MODULE_PATHNAME', 'pgp_pattern_distance' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION pg_patterns_distance(halfvec, bytea)
IS 'internal: the order in which patternMatch reads an index';
CREATE OPERATOR <~~> (LEFTARG = halfvec, RIGHTARG = bytea, FUNCTION = pg_patterns_distance);
CREATE OPERATOR CLASS halfvec_ops DEFAULT FOR TYPE halfvec USING patterns AS
    OPERATOR 1 <~~> (halfvec, bytea) FOR ORDER BY float_ops,
    OPERATOR 2 <-> (halfvec, halfvec) FOR ORDER BY float_ops,
    OPERATOR 3 <=> (halfvec, halfvec) FOR ORDER BY float_ops,
    OPERATOR 4 <#> (halfvec, halfvec) FOR ORDER BY float_ops,
    OPERATOR 5 <+> (halfvec, halfvec) FOR ORDER BY float_ops;

-- The names that an HNSW index is declared with. Each of these serves all the operators too.
CREATE OPERATOR CLASS vector_l2_ops FOR TYPE vector USING patterns
FAMILY vector_ops AS STORAGE vector;
CREATE OPERATOR CLASS vector_cosine_ops FOR TYPE vector USING patterns
FAMILY vector_ops AS STORAGE vector;
CREATE OPERATOR CLASS vector_ip_ops FOR TYPE vector USING patterns
FAMILY vector_ops AS STORAGE vector;
CREATE OPERATOR CLASS vector_l1_ops FOR TYPE vector USING patterns
FAMILY vector_ops AS STORAGE vector;
CREATE OPERATOR CLASS halfvec_l2_ops FOR TYPE halfvec USING patterns
FAMILY halfvec_ops AS STORAGE halfvec;
CREATE OPERATOR CLASS halfvec_cosine_ops FOR TYPE halfvec USING patterns
FAMILY halfvec_ops AS STORAGE halfvec;
CREATE OPERATOR CLASS halfvec_ip_ops FOR TYPE halfvec USING patterns
FAMILY halfvec_ops AS STORAGE halfvec;
CREATE OPERATOR CLASS halfvec_l1_ops FOR TYPE halfvec USING patterns
FAMILY halfvec_ops AS STORAGE halfvec;

-- These bring their operators into pg_patterns' own family, and take them along when dropped.
CREATE OPERATOR CLASS bit_hamming_ops FOR TYPE bit USING patterns FAMILY bit_ops AS
    OPERATOR 6 <~> (bit, bit) FOR ORDER BY float_ops;
CREATE OPERATOR CLASS bit_jaccard_ops FOR TYPE bit USING patterns FAMILY bit_ops AS
    OPERATOR 7 <%> (bit, bit) FOR ORDER BY float_ops;

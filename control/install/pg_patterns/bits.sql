
CREATE FUNCTION bit_pattern(bits varbit) RETURNS float8[]
AS 'MODULE_PATHNAME', 'pgp_bit_pattern' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION bit_pattern(varbit) IS 'a bit string as a pattern for hamming and jaccard';

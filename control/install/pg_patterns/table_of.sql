CREATE DOMAIN pg_patterns_table AS text;
COMMENT ON DOMAIN pg_patterns_table IS 'rows that table_of has packed, for any table expression';

CREATE FUNCTION pg_patterns_table_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_table_of_support' LANGUAGE c STRICT;
CREATE FUNCTION pg_patterns_table_add(internal, VARIADIC "any") RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_table_of_add' LANGUAGE c STABLE PARALLEL SAFE
SUPPORT pg_patterns_table_support;
CREATE FUNCTION pg_patterns_table_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_table_of_combine' LANGUAGE c STABLE PARALLEL SAFE;
CREATE FUNCTION pg_patterns_table_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'pgp_table_of_serialize' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION pg_patterns_table_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'pgp_table_of_deserialize' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION pg_patterns_table_finish(internal, VARIADIC "any") RETURNS pg_patterns_table
AS 'MODULE_PATHNAME', 'pgp_table_of_finish' LANGUAGE c STABLE PARALLEL SAFE;
COMMENT ON FUNCTION pg_patterns_table_support(internal)
IS 'tells table_of the names of its columns';
COMMENT ON FUNCTION pg_patterns_table_add(internal, "any")
IS 'adds a row for table_of';
COMMENT ON FUNCTION pg_patterns_table_combine(internal, internal)
IS 'joins two workers'' rows for table_of';
COMMENT ON FUNCTION pg_patterns_table_serialize(internal)
IS 'packs a worker''s rows for table_of';
COMMENT ON FUNCTION pg_patterns_table_deserialize(bytea, internal)
IS 'unpacks a worker''s rows for table_of';
COMMENT ON FUNCTION pg_patterns_table_finish(internal, "any")
IS 'makes the value of table_of';

CREATE AGGREGATE table_of(VARIADIC "any") (
  STYPE = internal, SSPACE = 4096, SFUNC = pg_patterns_table_add,
  COMBINEFUNC = pg_patterns_table_combine, SERIALFUNC = pg_patterns_table_serialize,
  DESERIALFUNC = pg_patterns_table_deserialize, FINALFUNC = pg_patterns_table_finish,
  FINALFUNC_EXTRA, PARALLEL = SAFE);
COMMENT ON AGGREGATE table_of("any") IS 'the rows as one value, for any table expression';

"""Many expressions, crossed with many changes: the cache gives what cache_size = 0 gives."""

import random

import psycopg
import pytest

SCHEMA = """
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TYPE pair AS (a int, b int);
    CREATE DOMAIN small AS int CHECK (VALUE < 100);
    CREATE TEXT SEARCH CONFIGURATION words (COPY = simple);
    CREATE TABLE t AS
      SELECT g AS id, g / 3.0::float8 AS f,
             timestamptz '2024-03-09 16:30Z' + g * interval '9 h' AS at,
             date '2024-02-01' + g AS d, g * interval '-1 day 2 h' AS span,
             '0' || g || '/02/2024' AS day, (ARRAY['north', 'south'])[1 + g % 2] AS tenant,
             'glad'::mood AS m, 'the cats'::text AS body, ROW(1, g)::pair AS p,
             '\\x41ff'::bytea AS b, '{"t": "2024-01-01 00:00"}'::jsonb AS j
      FROM generate_series(1, 6) g;
    CREATE SCHEMA other;
    CREATE TABLE other.t AS SELECT * FROM t WHERE id < 3;
    CREATE TABLE limits AS SELECT 3 AS most;
    CREATE TABLE parts (LIKE t) PARTITION BY LIST (tenant);
    CREATE TABLE north PARTITION OF parts FOR VALUES IN ('north');
    CREATE TABLE south PARTITION OF parts FOR VALUES IN ('south');
    INSERT INTO parts TABLE t;
    CREATE TABLE guarded AS SELECT id, tenant FROM t;
    ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON guarded USING (tenant = current_setting('app.tenant'));
    CREATE VIEW shown AS SELECT id FROM t WHERE id < 4;
    CREATE FUNCTION plus(x int, y int DEFAULT 1) RETURNS int IMMUTABLE RETURN x + y;
    CREATE FUNCTION other.plus(x int) RETURNS int IMMUTABLE RETURN -x;
    CREATE FUNCTION mine(owner text, me text DEFAULT current_setting('app.tenant')) RETURNS bool
      IMMUTABLE RETURN owner = me;
    CREATE FUNCTION liar(x int) RETURNS text IMMUTABLE LANGUAGE plpgsql
      AS $$BEGIN RETURN x || current_setting('app.tenant'); END$$;
    CREATE FUNCTION most() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT most FROM public.limits';
    CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = plus);
    CREATE AGGREGATE total(int) (SFUNC = plus, STYPE = int, INITCOND = '0');
    GRANT USAGE ON SCHEMA other TO PUBLIC;
    GRANT SELECT ON ALL TABLES IN SCHEMA public, other TO PUBLIC"""

# These must be kept, too.
EVERYDAY = [
    "id FROM t",
    "id * 2 + f FROM t WHERE tenant = 'north' AND id IN (2, 4, 5)",
    "t.id::bigint + most FROM t JOIN limits ON id > most",
    "id FROM shown",
    "id FROM parts WHERE tenant = current_setting('app.tenant')",
    "id FROM guarded",
    "id FROM t WHERE d < current_date",
    "id FROM t WHERE at > '2024-03-10'",
    "count(*) FROM t GROUP BY tenant",
    "at::date FROM t",
    "plus(id) FROM t",
    "id FROM t WHERE mine(tenant)",
    "m FROM t",
]
OTHERS = [
    *(f"{column}::text FROM t" for column in ("f", "at", "d", "span", "m", "p", "b")),
    *(f"{column} FROM t" for column in ("at", "span", "p", "(id, m)", "ARRAY[at]")),
    "day::date FROM t",
    "'01/02/2024'::date + id FROM t",
    "'2024-01-01 10:00 IST'::timestamptz",
    "'-1 2:00'::interval",
    "'{a,NULL}'::text[]",
    "'a\\tb'",
    "(id = NULL) IS NULL FROM t",
    "at + interval '1 day' FROM t",
    "date_trunc('day', at) FROM t",
    "extract(hour FROM at) FROM t",
    "at::time FROM t",
    "at AT TIME ZONE 'IST' FROM t",
    "d::timestamptz FROM t",
    "d < at FROM t",
    "to_char(at, 'HH24') FROM t",
    "to_jsonb(at) FROM t",
    "jsonb_build_array(f, span, b) FROM t",
    "json_agg(at)::text FROM t",
    "concat(f, d) FROM t",
    "format('%s', span) FROM t",
    "array_to_string(ARRAY[d], ',') FROM t",
    "'at ' || at FROM t",
    "tstzrange(at, NULL)::text FROM t",
    "point(f, f)::text FROM t",
    "quote_ident(tenant) FROM t",
    "xmlelement(name a, b, at)::text FROM t",
    "count(*) OVER (ORDER BY at RANGE '1 day' PRECEDING) FROM t",
    "generate_series(at, at + '2 days', '1 day') FROM t",
    "jsonb_path_query_first_tz(j, '$.t.datetime() < \"2024-01-01 03:00+00\".datetime()') FROM t",
    "JSON_VALUE(j, '$.t' RETURNING timestamptz) FROM t",
    "to_tsvector('words', body) FROM t",
    "to_tsvector(body) FROM t",
    "body @@ 'cat' FROM t",
    "count(DISTINCT p) FROM t",
    "enum_range(m) FROM t",
    "(id * 9)::small FROM t",
    "id::regclass::text || 't'::regclass::oid FROM t",
    "'other.t'::regclass",
    "liar(id) FROM t",
    "liar(1)",
    "id FROM t WHERE id < most()",
    "id ### 2 FROM t",
    "total(id) FROM t",
    "current_user || id FROM t",
    "current_schema",
    "has_table_privilege('limits', 'INSERT')",
    "relname FROM pg_class WHERE relname ^@ 'limits'",
    "setting FROM pg_settings WHERE name = 'TimeZone'",
]
# Each is a list of states, of which the first is the start.
SETTINGS = {
    "TimeZone": ["UTC", "America/New_York", "Asia/Tokyo"],
    "DateStyle": ["ISO, MDY", "German", "SQL, DMY"],
    "IntervalStyle": ["postgres", "sql_standard", "iso_8601"],
    "timezone_abbreviations": ["Default", "India"],
    "extra_float_digits": ["1", "-5"],
    "bytea_output": ["hex", "escape"],
    "xmlbinary": ["base64", "hex"],
    "array_nulls": ["on", "off"],
    "standard_conforming_strings": ["on", "off"],
    "transform_null_equals": ["off", "on"],
    "quote_all_identifiers": ["off", "on"],
    "default_text_search_config": ["simple", "english"],
    "search_path": ["public", "other, public"],
    "row_security": ["on", "off"],
    "app.tenant": ["north", "south"],
    "role": ["pg_monitor", "none", "pg_signal_backend"],
}
CHANGES = [
    "UPDATE limits SET most = most + 1",
    "UPDATE t SET id = id + 1 WHERE id = 2",
    "DELETE FROM north WHERE id = 2",
    "CREATE OR REPLACE VIEW shown AS SELECT id FROM t WHERE id > 4",
    "CREATE OR REPLACE FUNCTION plus(x int, y int DEFAULT 7) RETURNS int IMMUTABLE RETURN x + y",
    "CREATE OR REPLACE FUNCTION plus(x int, y int DEFAULT 7) RETURNS int IMMUTABLE RETURN x - y",
    "CREATE FUNCTION plus(x int) RETURNS int IMMUTABLE RETURN 0",
    "REVOKE EXECUTE ON FUNCTION mine FROM PUBLIC",
    "ALTER TYPE mood RENAME VALUE 'glad' TO 'merry'",
    "ALTER TYPE mood ADD VALUE 'calm'",
    "ALTER TYPE pair DROP ATTRIBUTE b",
    "ALTER DOMAIN small ADD CHECK (VALUE < 10)",
    "ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH english_stem",
    "ALTER POLICY own ON guarded USING (tenant <> current_setting('app.tenant'))",
    "CREATE POLICY more ON guarded TO pg_monitor USING (id < 3)",
    "ALTER TABLE guarded DISABLE ROW LEVEL SECURITY",
    "ALTER TABLE parts DETACH PARTITION north",
    "CREATE TABLE heir () INHERITS (limits); INSERT INTO heir VALUES (1)",
    "GRANT INSERT ON limits TO PUBLIC",
    "REVOKE SELECT ON shown FROM PUBLIC",
    "ALTER TABLE t RENAME f TO x; ALTER TABLE t ADD f float8 DEFAULT 0.5",
    "ALTER TABLE limits RENAME TO limits_before; CREATE TABLE limits AS SELECT 1 AS most",
]


def answer(db, expression, before=""):
    """The items of an expression, or its SQLSTATE."""
    query = f"SELECT 1, * FROM (SELECT {expression}) e"
    call = f"mine_itemsets($q${query}$q$, 1, max_size => 1)"
    try:
        cursor = db.connection.execute(f"{before} SELECT itemset::text FROM {call}", prepare=False)
    except psycopg.Error as error:
        return error.sqlstate
    while cursor.nextset():
        pass
    return cursor.fetchall()


@pytest.fixture
def readers(database, db):
    db.run(SCHEMA)
    sessions = [database.connect(), database.connect()]
    for name, values in SETTINGS.items():
        change_setting(sessions, name, values[0])
    return sessions


def change_setting(sessions, name, value):
    for session in sessions:
        session.run("SELECT set_config(%s, %s, false)", name, value)


def check_all(readers, after):
    """Returns the answers. cache_size = 0 has a session of its own, since it drops what is kept."""
    *cached, plain = readers
    answers = []
    for expression in EVERYDAY + OTHERS:
        answers.append(answer(plain, expression, "SET LOCAL pg_patterns.cache_size = 0;"))
        for reader in cached:
            assert answer(reader, expression) == answers[-1], (expression, after)
    return answers


def test_everyday_expressions_are_kept(readers):
    reader = readers[0]
    for expression in EVERYDAY:
        assert answer(reader, expression) == answer(reader, expression) != []
        assert reader.last_run("cached"), expression


def test_each_change_of_a_setting(readers):
    start = check_all(readers, "nothing")
    for name, values in SETTINGS.items():
        # PostgreSQL 19 has only standard strings.
        if (
            name == "standard_conforming_strings"
            and readers[0].connection.info.server_version >= 190000
        ):
            continue
        for value in [*values[1:], values[0]]:
            change_setting(readers, name, value)
            answers = check_all(readers, (name, value))
            assert (answers == start) == (value == values[0]), (name, value)


@pytest.mark.parametrize("by", ["the reader", "another"])
def test_each_change_of_the_catalogs(db, readers, by):
    writer = readers[0] if by == "the reader" else db
    before = check_all(readers, "nothing")
    for change in CHANGES:
        writer.run(f"SET LOCAL ROLE NONE; {change}")
        before, earlier = check_all(readers, change), before
        assert before != earlier, change


def test_random_changes_with_readers_that_differ(database, db, readers, rounds):
    """One reader's entries meet another reader whose settings are not the same."""
    chance = random.Random(13)
    first, plain = readers
    second, second_plain = database.connect(), database.connect()
    for name, values in SETTINGS.items():
        change_setting([second, second_plain], name, values[0])
    for _ in range(12 * rounds):
        pair = chance.choice([[first, plain], [second, second_plain]])
        for name in chance.sample(sorted(SETTINGS), 2):
            change_setting(pair, name, chance.choice(SETTINGS[name]))
        db.sqlstate(chance.choice(CHANGES))
        check_all(pair, "random changes")


def test_a_setting_that_changes_within_a_statement(readers):
    found = readers[0].rows("""
        SELECT (SELECT min(id) FROM patternMatch('SELECT id, 0 FROM guarded' || left(s, 0), '{0}'))
        FROM (SELECT set_config('app.tenant', t, true) AS s
              FROM unnest('{north,south,north}'::text[]) t) changed""")
    assert found == [(2,), (1,), (2,)]


def test_the_types_of_pgvector_are_kept(db):
    if not db.rows("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("needs pgvector")
    db.run("CREATE EXTENSION vector; CREATE TABLE v AS SELECT 1 AS id, '[3,4]'::vector(2) AS e")
    for column in ("e", "e::halfvec", "l2_normalize(e) + e", "e::real[]"):
        call = f"SELECT * FROM patternMatch('SELECT id, {column} FROM v', '{{0,0}}')"
        assert db.rows(call) == db.rows(call)
        assert db.last_run("cached"), column

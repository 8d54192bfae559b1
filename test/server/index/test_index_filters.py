"""Filter columns are applied inside the scan, and never lose a row."""

import itertools

import pytest
from indexes import (
    by_index,
    check_order,
    create_docs,
    distance,
    literal,
    nodes_of,
    numbers,
    plan_of,
)

INTEGERS = "-32768 -1 0 1 2 32767"
DAYS = "-infinity 0001-01-01 2026-03-28 2026-03-29 2026-03-30 2026-10-25 infinity"
# Around the two changes of Berlin's clocks in 2026.
TIMES = (
    DAYS
    + " 294276-12-30T23:00 "
    + " ".join(
        f"2026-{day}T0{hour}:{minute}"
        for day, hour, minute in itertools.product(["03-29", "10-25"], range(4), ["00", "30"])
    )
)
FAMILIES = {
    "integers": {
        "int2": INTEGERS,
        "int4": f"{INTEGERS} -2147483648 2147483647",
        "int8": f"{INTEGERS} {-(2**63)} {1 - 2**63} {2**63 - 2} {2**63 - 1}",
    },
    "floats": {
        "float4": "-Infinity -3e38 -0.1 -0 0 1e-45 0.1 16777216 Infinity NaN",
        "float8": "-Infinity -1e308 -0.1 -0 5e-324 0.1 0.10000000149011612 16777217 Infinity NaN",
    },
    "numerics": {"numeric": "-Infinity -1e400 -1 0 1e-400 1 1.00 1.00000000000000000001 1e400 NaN"},
    "times": {
        "date": f"{DAYS} 5000000-01-01 5000000-01-02",
        "timestamp": TIMES,
        "timestamptz": " ".join(t + "Z" if "T" in t else t for t in TIMES.split()),
    },
}


def create_keyed(db, of_type, values):
    """Over 256 rows, so that the engine's kernels apply the filter."""
    db.run(
        f"""DROP TABLE IF EXISTS docs;
            CREATE TABLE docs AS
            SELECT g AS id, ({literal(values)}::{of_type}[])[g % {len(values) + 1}] AS key,
                   {numbers()}::real[] AS v
            FROM generate_series(1, 300) g"""
    )
    db.run("CREATE INDEX ON docs USING patterns (v, key); ANALYZE docs")


def rechecked_away(db, where):
    """How many rows the scan returned in vain. The condition must be the index's."""
    query = f"SELECT id FROM docs WHERE {where} ORDER BY {distance()}"
    with by_index(db):
        (plan,) = (node for node in nodes_of(db, query) if "Order By" in node)
    assert "Index Cond" in plan and "Filter" not in plan, where
    return plan["Rows Removed by Index Recheck"]


@pytest.mark.parametrize("family", FAMILIES)
def test_comparisons_across_types(db, family):
    db.run("SET TimeZone = 'Europe/Berlin'")
    types = FAMILIES[family]
    for own_type, own_values in types.items():
        create_keyed(db, own_type, own_values.split())
        for other_type, operator in itertools.product(types, ["<", "<=", "=", ">=", ">"]):
            query = f"""
                SELECT value::text, ARRAY(SELECT id FROM docs WHERE key {operator} value
                                          ORDER BY {distance()})
                FROM unnest({literal(types[other_type].split())}::{other_type}[]) value"""
            with by_index(db):
                assert "Index Cond" in plan_of(db, query)
                found = db.rows(query)
            unindexed = query.replace("WHERE key", "WHERE coalesce(key)")
            assert "Index Cond" not in plan_of(db, unindexed)
            assert found == db.rows(unindexed), (own_type, operator, other_type)
            assert any(ids for _, ids in found)


@pytest.mark.parametrize(
    ("of_type", "values", "conditions"),
    [
        ("int8", "5 6 7 8", ["key = 7", "key > 5 AND key < 8::int2", "6 >= key"]),
        ("bool", "t f", ["key = (SELECT true)", "key", "NOT key", "key IS FALSE"]),
        ("real", "0.1 0.2 NaN", ["key > 0.1", "key = 0.2::real", "key <= 'Infinity'"]),
        ("numeric", "9.99 10 10.5", ["key = 10.00", "key >= 10", "key <= 10"]),
        ("state", "draft live gone", ["key = 'live'", "key IN ('draft', 'gone')"]),
        ("date", "2026-07-01 2026-07-02", ["key > timestamptz '2026-07-01 00:00'"]),
        (
            "timestamp",
            "2026-07-01T10:00 2026-07-01T10:01",
            ["key < timestamptz '2026-07-01 10:01'"],
        ),
        ("timestamptz", "2026-06-30T23:59 2026-07-01T00:00", ["key >= date '2026-07-01'"]),
        ("text", 'a b é ""', ["key = 'é'", "key = ''", "key = 'a'::varchar"]),
        ("varchar", "a b", ["key = 'a'", "key = 'b'::text"]),
        ("char(3)", "a b", ["key = 'a  '", "key = 'b'"]),
        ("uuid", f"{'1' * 32} {'2' * 32}", [f"key = '{'2' * 32}'"]),
    ],
)
def test_the_scan_returns_only_rows_that_pass(db, of_type, values, conditions):
    db.run("SET TimeZone = 'Asia/Kolkata'; CREATE TYPE state AS ENUM ('draft', 'live', 'gone')")
    create_keyed(db, of_type, values.split())
    for where in [*conditions, "key IS NULL", "key IS NOT NULL"]:
        assert 0 < len(check_order(db, where=where, limit="ALL")) < 300
        assert rechecked_away(db, where) == 0, where
    assert check_order(db, where=f"key = (SELECT NULL::{of_type})") == []


def test_text_that_is_equal_under_its_collation(db):
    db.skip_without_icu()
    db.run(
        """CREATE COLLATION any_case
           (provider = icu, locale = '@colStrength=secondary', deterministic = false)"""
    )
    create_keyed(db, "text", ["tea", "TEA", "jam"])
    db.run("ALTER TABLE docs ALTER key TYPE text COLLATE any_case")
    assert len(check_order(db, where="key = 'Tea'", limit="ALL")) == 150
    assert rechecked_away(db, "key = 'Tea'") == 0


def test_keys_that_another_version_of_icu_made(database, db):
    """Another locale stands for that version. Its sort keys and its version differ too."""
    db.skip_without_icu()
    db.run(
        """CREATE COLLATION any_case
           (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"""
    )
    create_keyed(db, "text", ["öl", "ÖL", "jam"])
    db.run("ALTER TABLE docs ALTER key TYPE text COLLATE any_case")
    field = "colllocale" if db.connection.info.server_version >= 170000 else "colliculocale"

    def under(language):
        db.run(
            f"UPDATE pg_collation SET {field} = %s WHERE collname = 'any_case'",
            f"{language}-u-ks-level2",
        )
        return database.connect()

    def applies_keys(session, rows):
        assert len(check_order(session, where="key = 'Öl'", limit="ALL")) == rows
        return rechecked_away(session, "key = 'Öl'") == 0

    assert applies_keys(db, 150)
    assert not applies_keys(under("sv"), 150)
    assert applies_keys(under("und"), 150)

    newer = under("sv")
    newer.run("ALTER COLLATION any_case REFRESH VERSION")
    assert not applies_keys(newer, 150)
    newer.run("INSERT INTO docs SELECT -id, key, v FROM docs")
    assert not applies_keys(newer, 300)
    older = under("und")
    older.run("ALTER COLLATION any_case REFRESH VERSION")
    assert not applies_keys(older, 300)

    newer = under("sv")
    newer.run("REINDEX TABLE docs; ALTER COLLATION any_case REFRESH VERSION")
    newer.run("INSERT INTO docs SELECT 1000 + id, key, v FROM docs")
    assert applies_keys(newer, 600)


def test_a_list_that_is_too_long_for_a_pass(db):
    if db.connection.info.server_version < 170000:
        pytest.skip("this PostgreSQL gives an ordered scan no list")
    create_docs(db, indexed="v, tenant, id")
    where = "tenant IN (1, 5) AND id = ANY (ARRAY(SELECT generate_series(1, 3000000, 3)))"
    with by_index(db):
        found = db.rows(f"SELECT id FROM docs WHERE {where} ORDER BY {distance()}")
    assert sorted(id for (id,) in found) == [n for n in range(1, 3001, 3) if n % 10 in (1, 5)]


def test_lists(db):
    create_docs(db, indexed="v, tenant, id")
    lists = [
        "tenant IN (1, 5)",
        "tenant = ANY ('{3,NULL,3}'::int8[]) AND id > ANY ('{2000,900}')",
        "id = ANY (ARRAY(SELECT generate_series(1, 9000, 9)))",
        "tenant = ANY ((SELECT '{}'::int[])::int[])",
        "tenant = ANY ((SELECT NULL::int[])::int[])",
    ]
    for where in lists:
        check_order(db, where=where, limit="ALL")
        assert rechecked_away(db, where) == 0


@pytest.mark.parametrize(
    ("definition", "sqlstate", "words"),
    [
        ("(tenant, v)", "42804", "column 1 of a patterns index"),
        ("(v, v)", "42804", "column 2 of a patterns index"),
        ("((v::int[]))", "42704", "no default operator class"),
        ("(v) WITH (m = 16, fillfactor = 50)", "22023", "no parameter .fillfactor"),
        ("(v) INCLUDE (id)", "0A000", "included columns"),
    ],
)
def test_definitions_that_are_refused(db, definition, sqlstate, words):
    create_docs(db, rows=0)
    with pytest.raises(Exception, match=words) as raised:
        db.run(f"CREATE INDEX ON docs USING patterns {definition}")
    assert raised.value.sqlstate == sqlstate


def test_the_parameters_of_other_methods_are_ignored_with_one_notice(db):
    db.run("""CREATE TABLE parts (v real[], k int) PARTITION BY LIST (k);
              CREATE TABLE one PARTITION OF parts FOR VALUES IN (1);
              CREATE TABLE two PARTITION OF parts DEFAULT""")
    for count, parameters in enumerate(["m = 16, ef_construction = 64", "lists = '100'"], 1):
        db.run(f"CREATE INDEX ON parts USING patterns (v) WITH ({parameters})")
        assert [severity for severity, _ in db.notices] == ["NOTICE"] * count


def test_the_operator_classes_are_valid(db):
    db.run("CREATE OPERATOR CLASS odd_ops FOR TYPE interval USING patterns AS OPERATOR 3 =")
    invalid = db.rows(
        """SELECT opcname FROM pg_opclass c JOIN pg_am a ON a.oid = opcmethod
           WHERE CASE WHEN amname = 'patterns' THEN NOT amvalidate(c.oid) END"""
    )
    assert invalid == [("odd_ops",)]
    assert db.sqlstate("SELECT '{1}'::real[] <~~> '\\x00'::bytea") == "22023"

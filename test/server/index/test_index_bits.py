"""The index on bit strings, under the matching functions and under pgvector's operators."""

import struct

import psycopg
import pytest
from indexes import by_index, check_call, check_order, copies

METRICS = ["hamming", "jaccard"]
OPERATORS = ["<~>", "<%>"]


def insert_bits(db, ids, width, density=0.3):
    db.run(f"""
        INSERT INTO docs SELECT g, g % 10, (SELECT string_agg((random() < {density})::int::text, '')
                                            FROM generate_series(1, {width}) WHERE g > 0)::varbit
        FROM generate_series({ids[0]}, {ids[-1]}) g""")


def create_bits(db, width, rows=1500, of_type="varbit", operator_class=""):
    """Row 0 is NULL, and rows -1 and -2 have no bit set."""
    db.run(f"SELECT setseed(0.19); CREATE TABLE docs (id int, tenant int, v {of_type})")
    insert_bits(db, range(1, rows + 1), width)
    db.run(f"""
        INSERT INTO docs VALUES (0, 0, NULL), (-1, 1, 0::bit({width})), (-2, 2, 0::bit({width}));
        CREATE INDEX docs_index ON docs USING patterns (v {operator_class}, tenant);
        ANALYZE docs""")


def row(id):
    return f"(SELECT v FROM docs WHERE id = {id})"


def nearest(metric, id=5, goal="10", where="true"):
    rows = f"SELECT id, v FROM docs WHERE {where}"
    return f"patternMatch('{rows}', bit_pattern({row(id)}), metric => '{metric}', k => {goal})"


@pytest.mark.parametrize(("width", "of_type"), [(13, "bit(13)"), (64, "bit(64)"), (259, "varbit")])
def test_the_matching_functions_use_it_while_the_table_changes(db, width, of_type):
    create_bits(db, width, of_type=of_type)
    queries = "SELECT id, v FROM docs WHERE id IN (8, 9)"
    for change in ("", "DELETE FROM docs WHERE id % 3 = 1", "VACUUM docs"):
        db.run(change or "SELECT")
        insert_bits(db, range(2001, 2040), width)
        for metric in METRICS:
            assert check_call(db, nearest(metric))[0][1] == 0
            check_call(db, nearest(metric, where="tenant = 7"))
            assert len(check_call(db, nearest(metric, -1, "NULL, max_distance => 0"))) >= 2
            check_call(db, f"knn_join('SELECT id, v FROM docs', '{queries}', 3, '{metric}')")
    assert len(copies(db)) == 2


def test_an_expression_of_a_bigint(db):
    db.run("""
        CREATE TABLE docs AS SELECT g AS id, hashint8extended(g, 0) AS h
        FROM generate_series(1, 2000) g;
        CREATE INDEX ON docs USING patterns ((h::bit(64))); ANALYZE docs""")
    pattern = "bit_pattern(hashint8extended(7, 0)::bit(64))"
    call = f"patternMatch('SELECT id, h::bit(64) FROM docs', {pattern}, 3, 'hamming')"
    assert check_call(db, call)[0] == (7, 0)


def test_a_row_of_another_length_fails_only_if_it_is_selected(db):
    create_bits(db, 40)
    db.run("INSERT INTO docs VALUES (-3, 3, B'1'), (-4, 4, repeat('1', 70000)::varbit)")
    check_call(db, nearest("hamming", where="id > -3"))
    assert db.sqlstate(f"SELECT * FROM {nearest('hamming', where='tenant = 3')}") == "22000"
    assert db.sqlstate(f"SELECT * FROM {nearest('jaccard', where='tenant = 4')}") == "54000"


def test_the_internal_operator_refuses_a_metric_of_the_other_kind(db):
    l2, hamming = (struct.pack("3d", metric, 0, 0) for metric in (0, 11))
    assert db.value("SELECT pg_patterns_distance(B'1', %s)", hamming) == 1
    assert db.sqlstate("SELECT pg_patterns_distance(B'1', %s)", l2) == "22023"
    assert db.sqlstate("SELECT pg_patterns_distance('{1}'::real[], %s)", hamming) == "22023"


@pytest.mark.parametrize(
    ("width", "operator_class"), [(3, ""), (64, "bit_hamming_ops"), (517, "bit_jaccard_ops")]
)
def test_the_order_is_that_of_pgvectors_operators(pgvector, width, operator_class):
    create_bits(pgvector, width, of_type=f"bit({width})", operator_class=operator_class)
    for operator in OPERATORS:
        for id in (5, -1, 0):
            for limit in (10, "ALL"):
                check_order(pgvector, f"v {operator} {row(id)}", limit=limit)
        check_order(pgvector, f"v {operator} {row(5)}", "tenant = 7")


def test_pgvector_on_strings_of_any_length(pgvector):
    create_bits(pgvector, 8, rows=400)
    insert_bits(pgvector, range(1001, 1006), 70000)
    pgvector.run("INSERT INTO docs VALUES (-3, 0, B'')")
    for operator in OPERATORS:
        check_order(pgvector, f"v {operator} '10100000'", "length(v) = 8")
        check_order(pgvector, f"v {operator} {row(1003)}", "id > 1000 OR id = 0", "ALL")
        check_order(pgvector, f"v {operator} B''", "id IN (0, -3)", "ALL")
    with by_index(pgvector), pytest.raises(psycopg.DataError, match="different bit lengths"):
        pgvector.run("SELECT id FROM docs ORDER BY v <~> B'10100000' LIMIT 1")


@pytest.mark.parametrize("operator", OPERATORS)
def test_pgvectors_operators_take_operands_of_unknown_type(pgvector, operator):
    expected = pgvector.value(f"SELECT B'111' {operator} B'101'")
    for left in ("'111'", "B'111'", "B'111'::varbit"):
        assert pgvector.value(f"SELECT {left} {operator} '101'") == expected
        pgvector.run(f"PREPARE distance AS SELECT {left} {operator} $1")
        assert pgvector.value("EXECUTE distance('101')") == expected
        pgvector.run("DEALLOCATE distance")


def test_an_index_outlives_pg_patterns_vector(pgvector):
    create_bits(pgvector, 64)
    pgvector.run("DROP EXTENSION pg_patterns_vector")
    check_call(pgvector, nearest("hamming"))
    pgvector.run("CREATE EXTENSION pg_patterns_vector")
    check_order(pgvector, f"v <~> {row(5)}")

"""The statement around a call has workers, unless a table expression could then fail."""

import re

import pytest

SETUP = """
    CREATE TABLE sold AS SELECT g / 5 AS receipt, g % 9 AS product FROM generate_series(1, 9000) g;
    CREATE SEQUENCE numbers;
    CREATE FUNCTION careful() RETURNS int STABLE LANGUAGE plpgsql
      AS 'BEGIN RETURN 1 / 0; EXCEPTION WHEN OTHERS THEN RETURN 1; END';
    CREATE VIEW lines AS TABLE sold;
    ANALYZE sold"""
WORKERS = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
    SET min_parallel_table_scan_size = 0"""
# The call is planned before the part with workers, after that part's paths, and after its plan.
SHAPES = [
    "SELECT total, size FROM mine_itemsets({}, 0.5), (SELECT sum(product) total FROM sold) s",
    """SELECT total, size FROM (SELECT sum(product) total FROM sold) s,
                               (SELECT max(size) size FROM mine_itemsets({}, 0.5)) m""",
    """WITH s AS MATERIALIZED (SELECT sum(product) total FROM sold)
       SELECT total, size FROM s, mine_itemsets({}, 0.5)""",
]


def has_workers(db, query):
    plan = db.rows(f"EXPLAIN ANALYZE {query}")
    return any(re.search("Workers Launched: [1-9]", line) for (line,) in plan)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("table_expr", "expected"),
    [
        ("'lines'", True),
        ("(SELECT table_of(1, 1))", True),
        ("'SELECT nextval(''numbers''), 1'", False),
        ("'SELECT 1, careful()'", False),
        ("'SELECT 1, set_config(''app.seen'', ''1'', true)'", False),
        ("(SELECT 'SELECT nextval(''numbers''), 1')", False),
    ],
)
def test_in_a_connections_first_statement(database, db, shape, table_expr, expected):
    db.run(SETUP)
    query = shape.format(table_expr)
    fresh = database.connect()
    fresh.run(WORKERS)
    assert has_workers(fresh, query) == expected
    assert fresh.rows(query) == db.rows(query) != []


def test_a_kept_plan_follows_a_view_that_comes_to_write(db):
    db.run(f"{SETUP}; {WORKERS}; PREPARE kept AS {SHAPES[0].format('$$lines$$')}")
    assert has_workers(db, "EXECUTE kept")
    db.run("CREATE OR REPLACE VIEW lines AS SELECT nextval('numbers')::int receipt, 1 product")
    assert not has_workers(db, "EXECUTE kept")


def test_the_cache_and_the_table_expressions_own_workers_serve_as_ever(db):
    db.run(f"{SETUP}; {WORKERS}")
    query = SHAPES[0].format("'sold'")
    first = db.rows(query)
    assert (db.last_run("cached"), db.last_run("rows_read")) == (False, 9000)
    assert db.rows(query) == first
    assert db.last_run("cached")

"""Baskets that parallel workers send straight to the engine give the answers of a plain read."""

import pytest
from test_parallel_read import WITH_WORKERS, outcome

# Now and then an item that is left to the leader: NULL, negative, or too large to be fed.
ITEM = """CASE WHEN h % 97 = 0 THEN NULL WHEN h % 89 = 0 THEN -3 WHEN h % 83 = 0 THEN {large}
               ELSE h % 23 END::{kind}"""
SHAPES = {
    "arrays": "SELECT array_agg(item) FROM lines GROUP BY id",
    "ids and arrays": "SELECT nullif(id / 2, 7), array_agg(item) FROM lines GROUP BY id",
    "lines in order": "SELECT id * -5000000000, item FROM lines",
    "lines in any order": "SELECT id % 999 * (id % 2 - 0.5)::float8, item FROM lines ORDER BY h",
}


def make_baskets(db, shape, kind="int", large=2**22, rows=200_000):
    db.run(f"""
        CREATE TABLE baskets AS WITH lines AS (
          SELECT g / 5 AS id, h, {ITEM.format(kind=kind, large=large)} AS item
          FROM generate_series(1, {rows}) g, abs(hashint4(g)) h)
        {SHAPES[shape]};
        ANALYZE baskets""")


@pytest.mark.parametrize(
    ("shape", "kind", "large", "leader"),
    [
        ("arrays", "int", 2**22, "on"),
        ("arrays", "smallint", 32767, "off"),
        ("ids and arrays", "bigint", 2**32 + 1, "on"),
        ("lines in order", "int", 2**22 - 1, "off"),
        ("lines in any order", "bigint", 2**32 + 1, "on"),
    ],
)
def test_no_basket_is_lost(db, shared_only, shape, kind, large, leader):
    make_baskets(db, shape, kind, large)
    calls = ["mine_itemsets('baskets', min_count => 1, max_size => 2)"]
    if shape != "arrays":
        calls.append("recommend('VALUES (ARRAY[1], 2, 1), (ARRAY[-3, 4], 5, 2)', 'baskets')")
    db.run("SET max_parallel_workers_per_gather = 0; SET pg_patterns.cache_size = 0")
    serial = [outcome(db, call) for call in calls]
    db.run(f"{WITH_WORKERS}; SET parallel_leader_participation = {leader}")
    assert [outcome(db, call) for call in calls] == serial


def test_rows_beyond_the_allowance_pass_through_the_leader(db, shared_only):
    db.run("""
        CREATE TABLE baskets AS
          SELECT array_fill(g % 50, ARRAY[100]) FROM generate_series(1, 20000) g;
        ANALYZE baskets""")
    db.run(WITH_WORKERS)
    db.set(memory_limit="24MB")
    assert db.rows("SELECT DISTINCT count, support FROM mine_itemsets('baskets', 0.01)") == [
        (400, 0.02)
    ]


@pytest.mark.parametrize("fault", ["host_memory", "engine_memory"])
def test_a_failed_allocation_never_changes_the_answer(db, faulty, shared_only, fault):
    make_baskets(db, "ids and arrays", rows=5000)
    query = "SELECT sum(count) FROM mine_itemsets('baskets', 0.1)"
    answer = db.value(query)
    db.run(WITH_WORKERS)
    db.set(fault=fault)
    outcomes = set()
    for chance in range(1, 40):
        db.set(fault_at=chance)
        outcomes.add(db.sqlstate(f"SELECT 1 / (({query}) = {answer})::int"))
    assert outcomes - {None} == {"53200"}

"""Rows that parallel workers send straight to the engine give the answers of a plain read."""

import pytest
from test_parallel_read import WITH_WORKERS, outcome

# A NULL is left to the leader.
ITEM = """CASE WHEN h % 97 = 0 THEN NULL WHEN h % 89 = 0 THEN -3 WHEN h % 83 = 0 THEN {large}
               ELSE h % 23 END::{kind}"""
SHAPES = {
    "arrays": "SELECT array_agg(item) FROM lines GROUP BY id",
    "ids and arrays": "SELECT nullif(id / 2, 7), array_agg(item) FROM lines GROUP BY id",
    "lines in order": "SELECT id * -5000000000, item FROM lines",
    "lines in any order": "SELECT id % 999 * (id % 2 - 0.5)::float8, item FROM lines ORDER BY h",
    "texts": "SELECT md5((id / 2)::text), repeat(item::text, h % 3 * 70) FROM lines",
}


def check_against_plain_read(db, calls, leader="on"):
    db.run("SET max_parallel_workers_per_gather = 0; SET pg_patterns.cache_size = 0")
    serial = [outcome(db, call) for call in calls]
    db.run(f"{WITH_WORKERS}; SET parallel_leader_participation = {leader}")
    assert [outcome(db, call) for call in calls] == serial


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
        ("ids and arrays", "numeric", "1.00", "on"),
        # A worker meets more of these than it remembers.
        ("texts", "int", 5, "off"),
    ],
)
def test_no_basket_is_lost(db, shape, kind, large, leader):
    make_baskets(db, shape, kind, large)
    calls = ["mine_itemsets('baskets', min_count => 1, max_size => 2)"]
    if shape not in ("arrays", "texts"):
        calls.append("recommend('VALUES (ARRAY[1], 2, 1), (ARRAY[-3, 4], 5, 2)', 'baskets')")
    check_against_plain_read(db, calls, leader)


LOGS = {
    "integers": "h % 500, g, h % 7",
    "one sequence": "g::bigint * 3, nullif(h % 7, 3)",
    "texts": "md5((g / 4)::text), '2020-01-01'::timestamptz + g * interval '1s', (h % 5)::text",
    "arrays": "h % 99, '2020-01-01'::date + g / 999, array_fill(nullif(h % 4, 0), ARRAY[h % 3])",
    "tiebreaks": "(h % 40 / 2.0)::numeric, g / 50, to_jsonb(ARRAY[h % 6]), -g",
    "fractions": "h % 500, g / 7.0, h % 7",
    "intervals": "h % 500, g * interval '1.5 s', h % 7",
}


@pytest.mark.parametrize("log", LOGS)
def test_no_event_is_lost(db, log):
    names = ", ".join("abcd"[: 4 if log == "tiebreaks" else 2 if log == "one sequence" else 3])
    db.run(f"""
        CREATE TABLE log ({names}) AS
          SELECT {LOGS[log]} FROM generate_series(1, 200000) g, abs(hashint4(g)) h;
        ANALYZE log""")
    check_against_plain_read(db, ["mine_episodes('log', min_count => 1, max_size => 2)"])


# The results print times, so that a digit that is lost or on another row shows.
TIMES = {
    "rounded": "g / 7.0::float8",
    "many digits": "round(g::numeric, 40) / 7",
    "beyond millionths": "g * CASE WHEN g % 20000 < 9000 THEN 1 ELSE 1e10 END",
    "intervals": "g * interval '1.5 s'",
}


@pytest.mark.parametrize("leader", ["on", "off"])
@pytest.mark.parametrize("times", TIMES)
def test_times_keep_their_digits(db, times, leader):
    db.run(f"""
        CREATE TABLE t AS
          SELECT nullif(g % 41, 0)::text AS name, {TIMES[times]} AS at, nullif(h % 999, 0) AS value
          FROM generate_series(1, 60000) g, abs(hashint4(g)) h;
        ANALYZE t""")
    calls = ["match_series('t', '{1,5,2,4}', 500)", "episode_occurrences('t', '{7}')"]
    check_against_plain_read(db, calls, leader)


@pytest.mark.parametrize(
    ("call", "columns"),
    [
        ("mine_itemsets('t', 0.01)", "g / 2 AS id, h % 2 = 0 AS x, nullif(h % 3, 0) = 1 AS y"),
        (
            "mine_sequences('t', 0.01)",
            "md5(g::text), CASE WHEN h % 9 > 0 THEN ARRAY[h % 3, nullif(h % 4, 0), h % 5] END",
        ),
        ("mine_sequences('t', 0.01)", "g, ARRAY[[h % 3, h % 7], [nullif(h % 4, 0), h % 5]]"),
        (
            "match_series('t', '{1,5,2}', 99)",
            "g, CASE WHEN h % 9 > 0 THEN ARRAY[h % 97, h % 89, h % 83, nullif(h % 7, 0)] END",
        ),
        ("match_series('t', '{1,5,2}', 99)", "g, CASE g WHEN 29999 THEN 2 ^ 60 ELSE h END::bigint"),
    ],
    ids=["flags", "sequences", "steps", "series as arrays", "rounded bigints"],
)
def test_other_shapes(db, call, columns):
    db.run(f"""
        CREATE TABLE t (a, b) AS
          SELECT {columns} FROM generate_series(1, 40000) g, abs(hashint4(g)) h;
        ANALYZE t""")
    check_against_plain_read(db, [call])


@pytest.mark.parametrize("key", ["-(g % 150000)", "md5((g % 150000)::text)::uuid"])
def test_keys_that_come_again_much_later(db, key):
    """A worker has stopped looking its keys up by then."""
    db.run(f"""
        CREATE TABLE t (a, b) AS
          SELECT {key}, h % 9 FROM generate_series(1, 200000) g, abs(hashint4(g)) h;
        ANALYZE t""")
    calls = ["mine_itemsets('t', 0.001)", "episode_occurrences('SELECT a, b, b FROM t', '{1,2}')"]
    check_against_plain_read(db, calls, "off")


FEATURES = "h % 1009 - 9, (h % 997)::real"
FEATURE_ROWS = {
    "labels": ("knn_classify('t', '{}', 3)", f"g, nullif(h % 9, 0)::text, {FEATURES}"),
    "targets": ("knn_regress('t', '{}', 3)", f"g, h % 9 / 4.0, {FEATURES}"),
    "nominals": (
        "knn_classify('t', '{}', 3)",
        f"g, h % 2 = 0, {FEATURES}, nullif(h % 5, 0)::text, '[1,' || h % 3 || ']'",
    ),
    "text ids": ("knn_join_as(NULL::text, 't', '{}', 3)", f"md5(g::text), {FEATURES}"),
    "bits": ("knn_join('t', '{}', 3, 'hamming')", "g, nullif(h % 9999, 0)::bit(20)"),
    "arrays that begin as NULL": (
        "knn_join('t', '{}', 3, 'gower')",
        "g, h % 5, CASE WHEN g > 30000 THEN ARRAY[h % 1009, h % 997] END",
    ),
}


@pytest.mark.parametrize("case", FEATURE_ROWS)
def test_no_row_of_features_is_lost(db, case):
    call, columns = FEATURE_ROWS[case]
    rows = f"SELECT {columns} FROM generate_series(1, 60000) g, abs(hashint4(g)) h"
    width = len(db.connection.execute(f"{rows} LIMIT 0").description)
    names = list("abcdef"[:width])
    db.run(f"CREATE TABLE t ({', '.join(names)}) AS {rows}; ANALYZE t")
    if "knn_join" not in call:
        names.remove("b")
    call = call.format(f"SELECT {', '.join(names)} FROM t WHERE hashtext(a::text) % 200 = 0")
    check_against_plain_read(db, [call])


@pytest.mark.parametrize(
    ("call", "columns"),
    [
        ("mine_episodes('t', 0.5)", "CASE g WHEN 49999 THEN 'infinity' ELSE current_date END, 1"),
        ("mine_episodes('t', 0.5)", "CASE g WHEN 9 THEN 0.5 WHEN 49999 THEN 1e15 ELSE g END, 1"),
        ("mine_sequences('t', 0.5)", "g % 59999, ARRAY[1]"),
        ("match_series('t', '{1,2}')", "g, ARRAY[1, CASE g WHEN 49999 THEN 'inf'::real END]"),
        ("match_series('t', '{1,2}')", "g % 59999, g"),
        ("knn_join('t', 't')", "g, array_fill(g, ARRAY[2 + g / 30000 % 2])"),
    ],
)
def test_a_bad_row_is_refused(db, call, columns):
    db.run(f"CREATE TABLE t (a, b) AS SELECT {columns} FROM generate_series(1, 60000) g")
    db.run(f"ANALYZE t; {WITH_WORKERS}")
    assert db.sqlstate(f"SELECT * FROM {call}") == "22000"


def test_rows_beyond_the_allowance_pass_through_the_leader(db):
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
@pytest.mark.parametrize(
    "query",
    [
        "SELECT sum(count) FROM mine_itemsets('baskets', 0.1)",
        "SELECT sum(count) FROM mine_episodes('SELECT a, id, b FROM t', 0.1, max_size => 2)",
        """SELECT sum(id * ascii(label))
           FROM knn_classify('SELECT id, b, a FROM t', 'VALUES (1, 3), (2, 7)', 99)""",
    ],
    ids=["baskets", "events", "features"],
)
def test_a_failed_allocation_never_changes_the_answer(db, faulty, fault, query):
    make_baskets(db, "ids and arrays", rows=5000)
    db.run("""
        CREATE TABLE t AS
          SELECT g AS id, g % 9 AS a, (g % 4)::text AS b FROM generate_series(1, 3000) g""")
    answer = db.value(query)
    db.run(WITH_WORKERS)
    db.set(fault=fault)
    outcomes = set()
    for chance in range(1, 40):
        db.set(fault_at=chance)
        outcomes.add(db.sqlstate(f"SELECT 1 / (({query}) = {answer})::int"))
    assert outcomes - {None} == {"53200"}

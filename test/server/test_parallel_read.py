"""Parallel workers give the rows, notices and errors of a serial read."""

import pytest
from calls import CALLS, TABLES, digest
from connections import Session, wait_until
from servers import Server

WITH_WORKERS = """
    SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
    SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off;
    SET pg_patterns.cache_size = 0"""


def outcome(db, call):
    db.notices.clear()
    return db.value(digest(call)), db.last_run("(rows_read, rows_skipped)"), list(db.notices)


def test_workers_do_the_reading(tables):
    tables.run(f"""{WITH_WORKERS};
        CREATE FUNCTION reader(text) RETURNS int PARALLEL SAFE LANGUAGE plpgsql
          AS 'BEGIN RETURN pg_backend_pid(); END'""")
    readers = tables.rows(
        "SELECT itemset[1]::int FROM mine_itemsets('SELECT basket, reader(item) FROM lines', 0.001)"
    )
    assert readers
    assert (tables.pid,) not in readers


@pytest.mark.parametrize("name", CALLS)
def test_every_function(tables, name):
    tables.run("""
        INSERT INTO vectors VALUES (NULL, 1, '{1,2,3,4}', 'a'), (7000, 1, NULL, NULL);
        INSERT INTO lines VALUES (NULL, 'a'), (10, NULL), (2, repeat('toasted', 9000));
        INSERT INTO events VALUES (1, NULL, 1)""")
    serial = outcome(tables, CALLS[name])
    tables.run(WITH_WORKERS)
    assert outcome(tables, CALLS[name]) == serial


@pytest.mark.parametrize(
    ("call", "columns", "first"),
    [
        ("count_itemsets('lines', {})", "ARRAY[n]", "itemset"),
        ("count_rules('lines', {})", "ARRAY[n], 0", "antecedent"),
        ("count_episodes('events', {})", "ARRAY[n]", "episode"),
        ("count_episode_rules('events', {})", "ARRAY[n], 0", "antecedent"),
    ],
)
def test_given_patterns_keep_their_order(tables, call, columns, first):
    tables.run(f"""{WITH_WORKERS}; RESET pg_patterns.cache_size;
        CREATE TABLE given AS SELECT n FROM generate_series(50000, 1, -1) n; ANALYZE given""")
    given = f"'SELECT {columns} FROM given'"
    # This leaves a parallel plan of the same text.
    if columns == "ARRAY[n]":
        tables.run(f"SELECT FROM mine_itemsets({given}, 0.5)")
    order = tables.value(f"SELECT array_agg({first}[1]::int) FROM {call.format(given)}")
    assert order == list(range(50000, 0, -1))


@pytest.mark.parametrize(
    "expression",
    [
        "SELECT basket, item FROM lines WHERE basket = 5",
        "SELECT basket, item FROM lines WHERE basket < 0",
        "SELECT basket, item FROM lines ORDER BY item",
        "SELECT basket, array_agg(item) FROM lines GROUP BY basket",
        "SELECT basket, kind FROM lines JOIN vectors ON id = basket",
        "SELECT basket, md5(item)::uuid FROM lines WHERE basket > (SELECT min(id) FROM vectors)",
        "SELECT basket, (item, 1) FROM lines",
    ],
)
def test_other_plans(tables, expression):
    call = f"mine_itemsets('{expression}', 0.05)"
    serial = outcome(tables, call)
    tables.run(WITH_WORKERS)
    assert outcome(tables, call) == serial


def test_errors_arrive_from_workers(tables):
    tables.run(f"INSERT INTO vectors VALUES (0, 0, '{{1,2,NaN,4}}'); {WITH_WORKERS}")
    assert tables.sqlstate(digest(CALLS["patternMatch"])) == "22000"
    call = "mine_itemsets('SELECT basket, 1 / (basket - 900) FROM lines', 1)"
    assert tables.sqlstate(digest(call)) == "22012"
    workers = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'"
    wait_until(lambda: tables.value(workers) == 0, "the workers have gone")


def test_the_first_match_fills_the_cache(tables):
    tables.run(f"{WITH_WORKERS}; RESET pg_patterns.cache_size")
    query = digest(CALLS["patternMatch"])
    answer = tables.value(query)
    for _ in range(2):
        runs = [(tables.value(query), tables.last_run("cached")) for _ in range(2)]
        assert runs == [(answer, True), (answer, True)]
        # After a change the next call is a first one again.
        tables.run("UPDATE vectors SET label = label WHERE id = 1")
        assert (tables.value(query), tables.last_run("cached")) == (answer, False)


@pytest.mark.parametrize("leader", ["on", "off"])
@pytest.mark.parametrize("key", ["g::bigint", "md5(g::text)", "date '2000-01-01' + g"])
@pytest.mark.parametrize("cache_size", ["1GB", "1MB"])
def test_workers_that_fill_the_cache_lose_no_row(db, leader, key, cache_size):
    """The planner expects few rows, so under the small size the workers run out of room."""
    db.run(f"""
        CREATE TABLE wide AS
        SELECT {key} AS id, CASE WHEN g % 1000 > 0 THEN array_fill(g % 77 - 3, ARRAY[20]) END AS v
        FROM generate_series(1, 40000) g;
        ANALYZE wide; UPDATE pg_class SET reltuples = 100 WHERE relname = 'wide'""")
    calls = [
        f"patternMatch_as((NULL::wide).id, 'wide', array_fill(5, ARRAY[20]), {more})"
        for more in ("NULL", "700", "3, 'l1', 0")
    ]
    db.set(cache_size=0)
    serial = [outcome(db, call) for call in calls]
    db.run(f"{WITH_WORKERS}; SET parallel_leader_participation = {leader}")
    db.set(cache_size=cache_size)
    assert [outcome(db, call) for call in calls] == serial
    assert db.last_run("cached") == (cache_size == "1GB")
    assert db.sqlstate(digest(calls[1].replace("700", "1, 'kl'"))) == "22000"


def test_statistics_count_rows_and_not_packs():
    with Server(
        "counted", "shared_preload_libraries = 'pg_stat_statements, pg_patterns'"
    ) as server:
        db = Session(server.connect())
        db.run(f"CREATE EXTENSION pg_stat_statements; CREATE EXTENSION pg_patterns; {TABLES}")
        db.run(f"{WITH_WORKERS}; SET pg_stat_statements.track = 'all'")
        db.run(digest(CALLS["mine_itemsets"]))
        assert db.value("SELECT rows FROM pg_stat_statements WHERE query = 'TABLE lines'") == 6000


def test_the_real_row_count_decides_what_is_kept(tables):
    tables.run(f"""{WITH_WORKERS}; SET pg_patterns.cache_size = '4MB';
        CREATE TABLE overrated AS SELECT id, v FROM vectors;
        ANALYZE overrated; UPDATE pg_class SET reltuples = 1e9 WHERE relname = 'overrated'""")
    query = digest("patternMatch('overrated', '{1,0,1,0}', 5)")
    runs = [(tables.value(query), tables.last_run("cached")) for _ in range(3)]
    assert [cached for _, cached in runs] == [False, False, True]
    assert len({answer for answer, _ in runs}) == 1

"""A call sees one state of each shard, whoever writes meanwhile, or fails with 40001."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psycopg
import pytest
from connections import Session
from shards import COUNT, error_of

CALLS = {
    "mine_itemsets": "'SELECT key, item FROM {}', min_count => 5",
    "mine_episodes": "'SELECT key, at, item FROM {}', top_k => 30, max_span => 3",
}
# Each keeps the number of rows.
CHANGES = {
    "items": "UPDATE lines SET item = (item + 1) % 6",
    "one item": "UPDATE lines SET item = item + 1 WHERE (key, at) = (1, 1)",
    "the items' names": "UPDATE lines SET item = item + 10",
    "what lies together": "UPDATE lines SET key = 10 - key WHERE key IN (1, 9) AND at = 1",
    "keys": "UPDATE lines SET key = key + 1",
}
each_function = pytest.mark.parametrize("function", CALLS)


@pytest.fixture(scope="module", autouse=True)
def meddler(shards):
    """A coordinator whose transport first runs the setting meddler.sql on shard 1, before each
    request from the one numbered meddler.first on."""
    shards.define("uncached", [shards.address(i, "-c pg_patterns.cache_size=0") for i in range(4)])
    shards.define("second", [shards.address(1, "-c application_name=meddler")])
    shards.on_shard(
        1,
        """CREATE FUNCTION meddle(sql text) RETURNS int LANGUAGE plpgsql
           AS 'BEGIN EXECUTE sql; RETURN 1; END'""",
    )
    shards.db.run("""
        CREATE SEQUENCE requests;
        CREATE FUNCTION public.meddle(sql text) RETURNS int LANGUAGE plproxy
        AS $$CLUSTER 'second'; RUN ON 0;$$;
        ALTER FUNCTION patterns_cluster.exchange RENAME TO real_exchange;
        CREATE FUNCTION patterns_cluster.exchange(
          patterns_cluster.shards, text[], bigint[], text, text[], int)
        RETURNS TABLE (a int, b bigint, c bigint, d bytea) LANGUAGE sql AS $$
          SELECT public.meddle(current_setting('meddler.sql', true))
          WHERE nextval('requests') >= current_setting('meddler.first', true)::int;
          SELECT * FROM patterns_cluster.real_exchange($1, $2, $3, $4, $5, $6) $$""")


def load_lines(shards):
    query = "SELECT i, at, (i * at) % 6 FROM generate_series(1, 80) i, generate_series(1, 4) at"
    shards.load("lines", "at int, item int", query)


def meddling(shards, sql, first=2, **settings):
    db = shards.database.connect()
    db.set(**settings)
    db.run("SELECT set_config('meddler.sql', %s, false)", sql)
    db.run(f"SET meddler.first = {first}; ALTER SEQUENCE requests RESTART")
    return db


def call(function, name, table="lines"):
    return f"SELECT * FROM cluster_{function}('{name}', {CALLS[function].format(table)})"


@each_function
@pytest.mark.parametrize("max_proposals", [0, 1])
def test_a_shard_mines_the_state_that_it_surveyed(shards, function, max_proposals):
    load_lines(shards)
    db = meddling(shards, "DELETE FROM lines WHERE random() < 0.3", max_proposals=max_proposals)
    assert shards.same(function, CALLS[function].format("lines"), db)
    assert shards.on_shard(1, "SELECT count(*) < 50 FROM lines") == [(True,)]


@each_function
@pytest.mark.parametrize("change", CHANGES)
def test_without_the_cache_a_change_fails_the_call(shards, function, change):
    load_lines(shards)
    error = error_of(meddling(shards, CHANGES[change]), call(function, "uncached"))
    assert (error.sqlstate, error.message_primary[:8]) == ("40001", "shard 1 ")


@each_function
@pytest.mark.parametrize("max_proposals", [0, 1])
def test_every_request_is_checked(shards, function, max_proposals):
    load_lines(shards)
    db = meddling(shards, "SELECT", max_proposals=max_proposals)
    db.run(call(function, "uncached"))
    requests = db.value("SELECT last_value FROM requests")
    assert requests >= 4
    for first in range(2, requests + 1):
        db = meddling(shards, CHANGES["the items' names"], first, max_proposals=max_proposals)
        assert db.sqlstate(call(function, "uncached")) == "40001"
        shards.on_shard(1, "UPDATE lines SET item = item - 10")


@each_function
def test_writes_that_leave_the_input_as_it_was_do_not_matter(shards, function):
    """The rows change their order, and others come that the expression leaves out."""
    load_lines(shards)
    sql = "UPDATE lines SET at = at WHERE random() < 0.5; INSERT INTO lines VALUES (-1, 1, 1)"
    expected = shards.db.rows(f"SELECT * FROM {function}({CALLS[function].format('lines')})")
    assert meddling(shards, sql).rows(call(function, "uncached", "lines WHERE key > 0")) == expected


@each_function
def test_parallel_workers_change_the_order_and_not_the_state(shards, function):
    query = "SELECT i % 9000, i / 9000, i % 7 FROM generate_series(1, 60000) i"
    shards.load("many", "at int, item text", query)
    shards.on_shards("ALTER TABLE many SET (parallel_workers = 2); ANALYZE many")
    options = "-c pg_patterns.cache_size=0 -c parallel_setup_cost=0 -c parallel_tuple_cost=0"
    shards.define(function, [shards.address(shard, options) for shard in range(COUNT)])
    expected = shards.db.rows(f"SELECT * FROM {function}({CALLS[function].format('many')})")
    assert shards.db.rows(call(function, function, "many")) == expected
    shards.on_shard(3, "INSERT INTO many VALUES (4000, 1, '1')")
    assert shards.db.sqlstate(call(function, function, "many")) == "0A000"


@each_function
def test_an_expression_that_gives_other_rows_each_time(shards, function):
    load_lines(shards)
    assert shards.db.sqlstate(call(function, "shards", "lines WHERE random() < 0.5")) == "40001"


def test_queries_that_share_an_id_see_one_state(shards):
    load_lines(shards)
    db = meddling(shards, "DELETE FROM lines")
    queries = "'VALUES (1, 1, 1), (1, 2, 2), (1, 3, 3), (5, 0, 0)'"
    assert shards.same("knn_join", f"'lines', {queries}, 40, exclude_self => true", db)
    assert db.value("SELECT last_value FROM requests") == 1


@pytest.mark.parametrize("name", ["shards", "uncached"])
def test_beside_a_writer(shards, name, rounds):
    """The writer takes shard 0 back and forth between two states."""
    load_lines(shards)
    flip = f"UPDATE lines SET item = 5 - item WHERE key % {COUNT} = 0"
    states = []
    for _ in range(2):
        states.append(
            shards.db.rows(
                "SELECT * FROM mine_itemsets('SELECT key, item FROM lines', min_count => 5)"
            )
        )
        shards.db.run(flip)
    assert states[0] != states[1]
    done = Event()

    def write():
        with shards.servers[0].connect() as connection:
            while not done.wait(0.01):
                Session(connection).run(flip)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            for _ in range(30 * rounds):
                try:
                    assert shards.db.rows(call("mine_itemsets", name)) in states
                except psycopg.errors.SerializationFailure:
                    assert name == "uncached"
        finally:
            done.set()
        writer.result()

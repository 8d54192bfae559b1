"""An index after a crash, on a standby, and short of memory or of an engine."""

import itertools
import random
import time

import psycopg
import pytest
from connections import Session, wait_until
from indexes import (
    PATTERN,
    by_index,
    check_call,
    check_order,
    copies,
    create_docs,
    distance,
    insertion,
    literal,
)
from servers import Server, Standby
from writers import check_snapshot, writing

MATCH = f"patternMatch('SELECT id, v FROM docs', {literal(PATTERN)}, 5)"
# Replay then fails if it does not give each page exactly as it was written.
SETTINGS = "wal_consistency_checking = 'generic'\nshared_buffers = 2MB\nautovacuum = off"


def start(server, **table):
    db = Session(server.connect())
    db.run("CREATE EXTENSION pg_patterns")
    create_docs(db, **table)
    return db


@pytest.mark.parametrize("width", [6, 2300])
def test_crashes_at_seeded_moments(width, rounds):
    draw = random.Random(width)
    with Server("crashing", SETTINGS) as server:
        db = start(server, rows=300, width=width)
        db.run("CREATE UNLOGGED TABLE lost (LIKE docs INCLUDING ALL)")
        for seed in range(3 * rounds):
            db.run("INSERT INTO lost TABLE docs")
            check_order(db, distance([0] * width), source="lost")
            with (
                pytest.raises((psycopg.OperationalError, AssertionError)),
                writing(lambda: Session(server.connect()), width, seed=seed) as counts,
            ):
                wait_until(lambda: counts.total() > 10, "some writes are done")
                time.sleep(draw.random() / 4)
                server.stop("immediate")
            server.start()
            db = Session(server.connect())
            check_snapshot(db, draw, width)
            assert check_order(db, distance([0] * width), source="lost") == []
            db.run("VACUUM (INDEX_CLEANUP on) docs")
            rows = len(check_order(db, distance([0] * width), limit="ALL"))
            assert db.value("SELECT reltuples FROM pg_class WHERE relname = 'docs_index'") == rows
        assert server.log().count("automatic recovery in progress") == 3 * rounds


def test_a_standby_during_replay_and_after_promotion(rounds):
    settings = f"{SETTINGS}\nhot_standby_feedback = on\nmax_standby_streaming_delay = -1"
    draw = random.Random(0)
    with Server("primary", settings) as primary:
        start(primary, rows=400)
        with Standby("standby", primary) as standby:
            db, replica = Session(primary.connect()), Session(standby.connect())
            with writing(lambda: Session(primary.connect())):
                for _ in range(40 * rounds):
                    check_snapshot(replica, draw)
            db.run("ALTER TABLE docs SET (parallel_workers = 2); SET maintenance_work_mem = '1GB'")
            db.run(
                f"REINDEX INDEX docs_index; INSERT INTO docs VALUES (-1, 0, 0, {literal(PATTERN)})"
            )
            wait_until(lambda: replica.rows("SELECT FROM docs WHERE id = -1"), "it has caught up")
            assert check_call(replica, MATCH) == check_call(db, MATCH)
            assert replica.value("SELECT pg_promote()")
            with writing(lambda: Session(standby.connect()), seed=1):
                for _ in range(15):
                    check_snapshot(replica, draw)


# With the last two the copy would just fit at some step, and leave no room for a search.
@pytest.mark.parametrize("kb", [4096, 4600, 5100])
def test_an_index_that_outgrows_the_engines_memory(kb):
    with Server("tight", f"pg_patterns.engine_memory = {kb}") as server:
        db = start(server, rows=3000, width=200)
        order = distance([0.5] * 200)
        check_order(db, order)
        assert copies(db) == [(3000,)]
        for step in range(4):
            db.run(insertion(range(5000 * step, 5000 * step + 5000), 200))
            check_order(db, order, "note = 2", 2000)
            assert db.engine("host_bytes") <= kb << 10
        assert not copies(db)
        assert db.sqlstate("SELECT pg_patterns_prewarm('docs_index')") == "53200"
        db.run("SET seq_page_cost = 50")
        check_call(db, f"patternMatch('SELECT id, v FROM docs', {literal([0.5] * 200)}, 5)")


def test_the_copy_is_no_connections_own(database, db):
    create_docs(db, rows=20000, width=128)
    db.set(memory_limit="1MB", cache_size=0)
    order = distance([0.5] * 128)
    check_order(db, order)
    db.run("SELECT pg_patterns_release()")
    db.connection.close()
    other = database.connect()
    ((before, size),) = copies(other, "hits, host_bytes")
    assert 20000 * 128 < size < 20000 * 128 * 2
    check_order(other, order)
    assert copies(other, "hits") == [(before + 1,)]


@pytest.mark.parametrize("fault", ["host_memory", "engine_memory", "engine_crash"])
@pytest.mark.parametrize(
    "query",
    [
        f"SELECT id FROM docs ORDER BY {distance()} LIMIT 100",
        f"SELECT id FROM {MATCH}",
        """SELECT id FROM knn_join('SELECT id, v FROM docs',
               'SELECT 1, 1, 1, 1, 1, 1, 1 UNION SELECT 2, 0, 0, 0, 1, 1, 1')""",
    ],
    ids=["scan", "patternMatch", "knn_join"],
)
def test_a_failure_at_every_chance(faulty, fault, query):
    db = faulty
    create_docs(db, rows=600)
    db.set(threads=1)
    db.run("SET client_min_messages = debug1")
    with by_index(db):
        expected = db.rows(query)
        for chance in itertools.count(1):
            db.run("REINDEX INDEX docs_index")
            db.set(fault=fault, fault_at=chance)
            db.notices.clear()
            try:
                assert db.rows(query) == expected
                if not any(level == "WARNING" or "struck" in said for level, said in db.notices):
                    break
            except psycopg.Error as error:
                assert error.sqlstate == ("58000" if fault == "engine_crash" else "53200")
                assert fault != "engine_crash" or db.is_on_gpu()
            # From whatever the failure has left of the copy.
            db.set(fault="none")
            assert db.rows(query) == expected
    assert chance > 5


def test_a_load_that_is_cancelled_goes_on_where_it_was(db):
    create_docs(db, rows=60000, width=32)
    query = f"SELECT id FROM docs ORDER BY {distance([0.5] * 32)} LIMIT 5"
    timeouts = 0
    with by_index(db):
        for milliseconds in itertools.count(1):
            if db.sqlstate(f"SET LOCAL statement_timeout = {milliseconds}; {query}") is None:
                break
            timeouts += 1
    assert timeouts > 0
    check_order(db, distance([0.5] * 32), limit=3000)
    assert copies(db) == [(60000,)]

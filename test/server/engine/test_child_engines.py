"""The engines that a connection starts itself: a private one, and a stand-in for the server's."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from calls import CALLS, digest
from connections import Session, is_alive, process_status, wait_until
from test_engine_life import SMALL, build_id, engine_replaced, leftovers, own_server, warnings
from test_engine_memory import join, paused_call
from test_parallel_read import WITH_WORKERS

FALL_BACK = "pg_patterns has no shared engine"
INDEXED = """
    CREATE TABLE docs AS SELECT g AS id, ARRAY[g, 0]::real[] AS v FROM generate_series(1, 50000) g;
    CREATE INDEX ON docs USING patterns (v); ANALYZE docs"""
SEARCH = "SELECT id FROM patternMatch('docs', '{7,0}', 1)"
COPIES = "SELECT count(*) FROM pg_patterns_resident() WHERE source ^@ 'index'"


def parent_of(pid):
    return process_status(pid, "PPid")


@pytest.mark.parametrize("reading", ["SELECT", WITH_WORKERS], ids=["serial", "parallel"])
def test_a_private_engine_gives_the_same_answers(tables, reading):
    tables.run(reading)
    answers = [tables.value(digest(call)) for call in CALLS.values()]
    tables.set(engine="local")
    assert [tables.value(digest(call)) for call in CALLS.values()] == answers
    assert parent_of(tables.engine()) == tables.pid
    assert tables.engine("calls") == len(CALLS)
    assert process_status(tables.pid, "Threads") == 1


@pytest.mark.parametrize("ending", ["shared", "release", "disconnect"])
def test_a_private_engine_ends_when_it_is_not_needed(db, ending):
    db.set(engine="local")
    db.run(SMALL)
    engine = db.engine()
    if ending == "disconnect":
        db.connection.close()
    elif ending == "release":
        db.run("SELECT pg_patterns_release()")
    else:
        db.run(f"RESET pg_patterns.engine; {SMALL}")
    wait_until(lambda: not is_alive(engine), "the engine has ended")
    assert {path.name for path in leftovers(os.environ["PGHOST"])} <= {"pg_patterns.sock"}


def test_a_private_engine_may_die(faulty):
    faulty.set(engine="local", device="auto", fault="engine_crash", fault_at=2)
    assert faulty.value(SMALL) == 7
    assert len(warnings(faulty)) == 1


def test_without_a_worker_slot_one_stand_in_serves_all_within_the_limit():
    with own_server("max_worker_processes = 0\npg_patterns.engine_memory = '32MB'") as (server, db):
        other = Session(server.connect())
        assert [session.value(SMALL) for session in (db, other, db)] == [7] * 3
        assert other.last_run("cached")
        assert server.log().count(FALL_BACK) == 3
        assert parent_of(other.engine()) == db.pid
        assert other.sqlstate(f"SELECT * FROM {join(100_000)}") == "53200"
        assert not db.notices
        engine = db.engine()
        server.stop()
        wait_until(lambda: not is_alive(engine), "the engine has ended")
        assert not leftovers(server.folder)


@pytest.mark.parametrize(("workers", "copies"), [(0, 0), (8, 1)])
def test_a_stand_in_gets_no_copy_of_an_index(workers, copies):
    with own_server(f"max_worker_processes = {workers}") as (_, db):
        db.run(f"{INDEXED}; {SMALL}")
        assert db.value(SEARCH) == 7
        assert db.value(COPIES) == copies


def test_a_stand_in_finishes_the_calls_of_others_when_its_parent_leaves():
    with own_server("max_worker_processes = 0") as (server, db):
        other, holder = Session(server.connect()), Session(server.connect())
        db.run(SMALL)
        engine = db.engine()
        with paused_call(other, holder, 5000):
            db.connection.close()
            wait_until(lambda: parent_of(engine) != db.pid, "the parent has gone")
        assert not other.notices
        wait_until(lambda: not is_alive(engine), "the engine has ended")
        assert other.value(SMALL) == 7
        assert parent_of(other.engine()) == other.pid


def test_a_stand_in_ends_once_the_shared_engine_is_back():
    settings = "max_worker_processes = 1\nmax_logical_replication_workers = 0"
    with own_server(settings) as (server, db), ThreadPoolExecutor(1) as pool:
        hog, other = Session(server.connect()), Session(server.connect())
        db.run(INDEXED)
        hog.run(WITH_WORKERS)
        sleeping = pool.submit(hog.sqlstate, "SELECT count(pg_sleep(600)::text) FROM docs")
        workers = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'"
        try:
            wait_until(lambda: db.value(workers) == 1, "the only slot is taken")
            db.run(SMALL)
            stand_in = db.engine()
            assert parent_of(stand_in) == db.pid
        finally:
            db.run("SELECT pg_cancel_backend(%s)", hog.pid)
        assert sleeping.result() == "57014"
        # Its parent stays idle meanwhile.
        wait_until(lambda: other.run(SMALL) and not is_alive(stand_in), "the stand-in has ended")
        logged = server.log().count(FALL_BACK)
        assert db.value(SEARCH) == 7
        assert db.value(COPIES) == 1
        assert db.engine() == other.engine()
        assert server.log().count(FALL_BACK) == logged
        assert not db.notices + other.notices


@pytest.mark.parametrize("installed", ["another version", "no program"])
def test_a_connection_keeps_the_engine_that_fits_its_library(installed):
    with own_server() as (server, db):
        own = build_id(server, db)

        def replace(program):
            return program.replace(own, own[::-1]) if installed == "another version" else b"?"

        with engine_replaced(db, replace):
            assert [db.value(SMALL) for _ in range(2)] == [7, 7]
            engine = db.engine()
            assert parent_of(engine) == db.pid
            assert server.log().count(FALL_BACK) == 2
            assert Session(server.connect()).sqlstate(SMALL) == "58000"
        wait_until(lambda: db.value(SMALL) == 7 and parent_of(db.engine()) != db.pid, "it shares")
        wait_until(lambda: not is_alive(engine), "the private engine has ended")


def test_the_server_outlives_a_stand_in_that_is_killed():
    with own_server("max_worker_processes = 0") as (server, db):
        db.set(device="auto")
        db.run(SMALL)
        engine = db.engine()
        os.kill(engine, signal.SIGKILL)
        wait_until(lambda: not is_alive(engine), "the engine has ended")
        assert db.value(SMALL) == 7
        assert f"engine (PID {engine}) ended" in server.log()
        assert "terminating" not in server.log()

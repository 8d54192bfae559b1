"""Connections share what is resident, and that leaks nothing and stales nothing."""

import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from calls import CALLS, big_calls, digest
from connections import Database, process_status, wait_until
from test_cache import POINTS, look

RESIDENT = "SELECT source, rows FROM pg_patterns_resident() WHERE database = current_database()"


@pytest.fixture
def other(database, db):
    db.end_engine()
    db.run(POINTS)
    return database.connect()


@pytest.fixture
def roles(db):
    db.run("CREATE ROLE ann; CREATE ROLE bob")
    yield
    db.run("RESET ROLE; DROP OWNED BY ann, bob; DROP ROLE ann, bob")


@pytest.mark.parametrize("name", CALLS)
def test_a_new_connection_finds_what_a_closed_one_read(database, tables, name):
    first, second = database.connect(), database.connect()
    answer = first.value(digest(CALLS[name]))
    first.connection.close()
    assert second.value(digest(CALLS[name])) == answer
    assert second.last_run("cached")


def test_a_backend_holds_no_threads_no_cuda_and_no_copy(db):
    db.run(digest(big_calls(1000)["knn_join"]))
    before = process_status(db.pid, "VmHWM")
    rows = "SELECT generate_series(1, 300000), array_fill(1::real, ARRAY[100])"
    db.run(f"SELECT * FROM knn_join('{rows}', 'SELECT 1, array_fill(0, ARRAY[100])')")
    assert db.last_run("peak_bytes") > 120e6
    assert process_status(db.pid, "VmHWM") - before < 40e3
    assert process_status(db.pid, "Threads") == 1
    assert "libcuda" not in Path(f"/proc/{db.pid}/maps").read_text()


def test_the_library_has_no_kernels(db):
    folder = Path(db.value("SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'"))
    library, engine = (folder / name for name in ("pg_patterns.so", "pg_patterns_engine"))
    # The names of the CPU's and the GPU's namespaces for one family, as the compiler spells them.
    kernels = re.compile(rb"3pgp3[cg]pu(8itemsets|8episodes|6series|5index)|libcuda")
    assert kernels.search(engine.read_bytes())
    assert not kernels.search(library.read_bytes())


def test_every_cuda_device_is_served_by_the_one_engine(db, other):
    look(db)
    other.set(device="auto", cuda_device=200)
    assert [look(other), look(other), look(db)] == [False, True, True]
    assert other.engine() == db.engine()
    assert db.rows(RESIDENT) == [("points", 1000)] * 2


def test_connections_that_miss_together_read_once(database, db, other):
    db.run("CREATE TABLE many AS SELECT g, g AS x FROM generate_series(1, 300000) g")
    sessions = [database.connect() for _ in range(6)]
    start = threading.Barrier(len(sessions))

    def search(session):
        start.wait()
        assert session.value("SELECT id FROM patternMatch('many', '{7}', 1)") == 7
        return session.last_run("cached")

    with ThreadPoolExecutor(len(sessions)) as pool:
        assert sorted(pool.map(search, sessions)) == [False] + [True] * 5
    assert db.rows(RESIDENT) == [("many", 300000)]


def test_searches_that_share_a_pass_each_get_their_own_answer(database, db, other, rounds):
    db.run("""
        CREATE TABLE many AS
        SELECT g, md5(g::text) AS name, array_fill(g / 2, ARRAY[16]) AS v
        FROM generate_series(1, 30000) g""")
    calls = [
        f"patternMatch_as(NULL::{kind}, 'SELECT {key}, v FROM many', "
        f"array_fill({at}, ARRAY[16]), {goal})"
        for kind, key in [("int", "g"), ("text", "name")]
        for at in (5, 7000)
        for goal in ("1", "7", "100, max_distance => 9", "3, 'l1'", "500")
    ]
    db.set(cache_size=0)
    answers = [db.value(digest(call)) for call in calls]

    def search(seed):
        session = database.connect()
        for step in range(60 * rounds):
            which = (seed * 3 + step) % len(calls) if step % 2 else seed % 3
            assert session.value(digest(calls[which])) == answers[which]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(search, range(8)))


@pytest.mark.parametrize("fault", ["engine_memory", "gpu_call"])
def test_a_failed_pass_fails_no_other_search(database, faulty, fault, rounds):
    if fault == "gpu_call" and not faulty.is_on_gpu():
        pytest.skip("needs device = gpu")
    faulty.run("""
        CREATE TABLE wide AS
        SELECT g, array_fill(g::real, ARRAY[128]) FROM generate_series(1, 20000) g""")

    def search(number):
        session, outcomes = database.connect(), set()
        query = (
            "SELECT 1 / (id = {0})::int FROM patternMatch('wide', array_fill({0}, ARRAY[128]), 1)"
        )
        session.run(query.format(1))
        for step in range(1, 60 * rounds):
            if number % 2:
                session.set(fault=fault, fault_at=1 + step % 12)
            outcomes.add(session.sqlstate(query.format(step * 8 + number)))
        return outcomes

    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(search, range(8)))
    assert outcomes[::2] == [{None}] * 4
    assert set.union(*outcomes[1::2]) - {None} == {"58000" if fault == "gpu_call" else "53200"}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_shared_pass_has_the_threads_of_all_its_calls(database, db):
    db.end_engine()
    db.run("""
        CREATE TABLE wide AS
        SELECT g, array_fill(g::real, ARRAY[128]) FROM generate_series(1, 30000) g""")
    query = "SELECT id FROM patternMatch('wide', array_fill(77, ARRAY[128]), 1)"
    sessions = [database.connect() for _ in range(8)]
    for session in sessions:
        session.set(device="cpu", threads=1)
        session.run("SET max_parallel_workers_per_gather = 0")
        assert session.value(query) == 77
    engine = sessions[0].engine()
    threads = process_status(engine, "Threads")

    def has_started_a_worker():
        assert set(pool.map(lambda session: session.value(query), sessions)) == {77}
        return process_status(engine, "Threads") > threads

    with ThreadPoolExecutor(len(sessions)) as pool:
        wait_until(has_started_a_worker, "a pass has had a second thread")


def test_uncommitted_changes_stay_private(db, other):
    for change in [
        "INSERT INTO points VALUES (0, 0)",
        "TRUNCATE points",
        "CREATE OR REPLACE FUNCTION f(x real) RETURNS real IMMUTABLE RETURN -7",
    ]:
        db.run("CREATE OR REPLACE FUNCTION f(x real) RETURNS real IMMUTABLE RETURN x")
        look(other, "SELECT id, f(x) FROM points")
        db.run(f"BEGIN; {change}")
        look(db, "SELECT id, f(x) FROM points")
        if change != "TRUNCATE points":
            look(other, "SELECT id, f(x) FROM points")
        db.run("ROLLBACK")
        look(other, "SELECT id, f(x) FROM points")


@pytest.mark.parametrize("vacuum", ["SELECT", "VACUUM points"])
def test_an_old_snapshot_keeps_its_rows(db, other, vacuum):
    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    look(db)
    for step in range(3):
        other.run(f"UPDATE points SET x = -x WHERE id = {step + 1}")
        other.run(vacuum)
        assert [look(other), look(db), look(db)] == [False, False, True]


def test_temporary_tables_are_private_and_end_with_their_connection(db, other):
    for value, session in enumerate([db, other]):
        session.run(f"CREATE TEMP TABLE own AS SELECT 1 AS id, {value} AS x")
        assert [look(session, "own"), look(session, "own")] == [False, True]
    other.connection.close()
    wait_until(lambda: db.rows(RESIDENT) == [("own", 1)], "the entry has gone")


def test_a_copy_of_a_database_has_the_same_oids_and_other_rows():
    with (
        Database("original", setup=f"CREATE EXTENSION pg_patterns; {POINTS}") as original,
        Database("copied", "TEMPLATE original", setup="UPDATE points SET x = 1") as copied,
    ):
        sessions = [original.connect(), copied.connect()]
        assert [look(each) for each in 2 * sessions] == [False, False, True, True]


def test_roles_share_neither_rows_nor_texts(db, other, roles):
    db.run("""
        GRANT SELECT ON points TO ann, bob; ALTER TABLE points ENABLE ROW LEVEL SECURITY;
        CREATE POLICY a ON points TO ann USING (id < 5);
        CREATE POLICY b ON points TO bob USING (id > 990)""")
    db.run("SET ROLE ann")
    other.run("SET ROLE bob")
    assert [look(db), look(other), look(db), look(other)] == [False, False, True, True]
    assert sorted(db.rows(RESIDENT)) == [("<insufficient privilege>", None), ("points", 4)]
    db.run("SET ROLE pg_read_all_stats")
    assert sorted(db.rows(RESIDENT)) == [("points", 4), ("points", 10)]
    db.run("RESET ROLE; REVOKE SELECT ON points FROM bob")
    assert other.sqlstate("SELECT * FROM patternMatch('points', '{0}')") == "42501"


def test_release_drops_only_what_no_other_has_used(db, other):
    for session, expression in [
        (db, "points"),
        (other, "points"),
        (db, "SELECT id, -x FROM points"),
    ]:
        look(session, expression)
    db.run("SELECT pg_patterns_release()")
    assert db.rows(RESIDENT) == [("points", 1000)]
    other.run("SELECT pg_patterns_release()")
    assert db.rows(RESIDENT) == []
    assert db.engine("host_bytes") == 0


def test_a_cache_size_of_zero_neither_uses_nor_keeps(db, other):
    look(db)
    other.set(cache_size=0)
    assert not look(other)
    look(other, "SELECT id, -x FROM points")
    assert db.rows(RESIDENT) == [("points", 1000)]


def test_dropping_a_table_frees_its_rows(db, other):
    look(db)
    db.run("DROP TABLE points")
    assert db.rows(RESIDENT) == []


def test_the_status_functions(db, other):
    assert db.engine() is None
    for session in (db, other, other):
        look(session)
    assert db.rows("SELECT connections, calls FROM pg_patterns_engine()") == [(2, 3)]
    assert db.value("""
        SELECT hits = 2 AND host_bytes >= 12000 AND last_used <= clock_timestamp()
               AND last_used > (SELECT backend_start FROM pg_stat_activity
                                WHERE pid = pg_backend_pid())
        FROM pg_patterns_resident()""")

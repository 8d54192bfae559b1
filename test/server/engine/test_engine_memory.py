"""The engine stays within its limits however many connections call, and all get their turn."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from calls import big_calls, digest
from connections import Session, process_status, wait_until
from servers import Server

LIMIT = 48 << 20


def join(rows):
    """`rows` is their number, or a query for their ids. The engine holds 400 bytes for each."""
    ids = f"SELECT generate_series(1, {rows})" if isinstance(rows, int) else rows
    table = f"SELECT g, array_fill(g::real, ARRAY[98]) FROM ({ids}) ids(g)"
    return f"knn_join($j${table}$j$, 'SELECT 1, array_fill(7, ARRAY[98])', 1)"


@pytest.fixture(scope="module")
def server():
    with Server("tight", f"pg_patterns.engine_memory = {LIMIT >> 10}") as running:
        Session(running.connect()).run("CREATE EXTENSION pg_patterns")
        yield running


@pytest.fixture
def connect(server):
    sessions = []

    def connect():
        sessions.append(Session(server.connect()))
        return sessions[-1]

    connect().end_engine()
    yield connect
    for session in sessions:
        session.connection.close()


def test_calls_that_do_not_fit_together_take_turns(connect, rounds):
    observer, sessions = connect(), [connect() for _ in range(6)]
    observer.run(f"SELECT * FROM {join(1)}")
    engine = observer.engine()
    before = process_status(engine, "VmRSS")
    done = threading.Event()

    def watch():
        most = 0
        while not done.wait(0.002):
            most = max(most, observer.engine("host_bytes"))
        return most

    def work(number):
        for step in range(3 * rounds):
            assert (
                sessions[number].value(f"SELECT id FROM {join(70000 + 100 * step + number)}") == 7
            )
        return sessions[number].notices

    with ThreadPoolExecutor(7) as pool:
        most = pool.submit(watch)
        try:
            assert not any(pool.map(work, range(6)))
        finally:
            done.set()
        assert LIMIT / 2 < most.result() <= LIMIT
    if not os.environ.get("SANITIZE"):
        assert (process_status(engine, "VmHWM") - before) << 10 <= 1.2 * LIMIT + (64 << 20)


def test_resident_rows_go_first_and_the_least_recently_used_of_them(connect):
    def cached(rows):
        db = connect()
        db.run(f"SELECT * FROM {join(rows)}")
        return db.last_run("cached")

    a, b, c = 40001, 40002, 40003
    assert [cached(rows) for rows in (a, b, a, c, a, b)] == [False, False, True, False, True, False]


def test_a_call_that_can_never_fit_names_the_setting(connect):
    db = connect()
    with pytest.raises(Exception, match=r"pg_patterns\.engine_memory .* too small"):
        db.run(f"SELECT * FROM {join(200000)}")
    rows = "SELECT g, array_fill(g::real, ARRAY[98]) FROM generate_series(1, 200000) g"
    assert db.value(f"SELECT id FROM patternMatch('{rows}', array_fill(7, ARRAY[98]), 1)") == 7


def test_a_call_that_can_never_fit_reads_its_rows_once(connect):
    db, other = connect(), connect()
    db.run("CREATE TEMP SEQUENCE reads")
    db.run("""
        CREATE FUNCTION pg_temp.counted(g int) RETURNS int STABLE LANGUAGE plpgsql
          AS 'BEGIN RETURN CASE g WHEN 1 THEN nextval(''reads'') ELSE g END; END'""")
    rows = "SELECT pg_temp.counted(generate_series(1, 200000))"
    with paused_call(other, db, 1000):
        assert db.sqlstate(f"SELECT * FROM {join(rows)}") == "53200"
    assert db.value("SELECT last_value FROM reads") == 1


@contextmanager
def paused_call(db, holder, rows):
    """A call that has read so many rows, and waits for a lock until the end of the scope."""
    holder.run("SELECT pg_advisory_lock(2)")
    source = (
        f"SELECT g FROM generate_series(1, {rows + 1}) g "
        f"WHERE g <= {rows} OR pg_advisory_xact_lock(2)::text = ''"
    )
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(db.value, f"SELECT id FROM {join(source)}")
        try:
            waits = "SELECT FROM pg_locks WHERE NOT granted"
            wait_until(lambda: result.done() or holder.rows(waits), "the call waits")
            yield
        finally:
            holder.run("SELECT pg_advisory_unlock(2)")
        assert result.result() == 7


def test_searches_and_small_calls_go_on_beside_large_calls(connect):
    db, large, queued = connect(), connect(), connect()
    db.run("""
        CREATE TEMP TABLE searched AS
          SELECT g, array_fill(g::real, ARRAY[96]) AS v FROM generate_series(1, 40000) g;
        CREATE INDEX ON searched USING patterns (v); ANALYZE searched""")
    search = "SELECT id FROM patternMatch('searched', array_fill(7, ARRAY[96]), 1)"
    copies = "SELECT hits FROM pg_patterns_resident() WHERE source ^@ 'index'"
    assert db.value(search) == 7
    # This call fills what large ones may have. A search that waited for it would wait for ever.
    endless = join(
        "SELECT generate_series(1, 80000) UNION ALL "
        "SELECT NULL FROM (SELECT generate_series(1, 1e15::bigint)) s"
    )
    phases = (
        "SELECT count(*) FROM pg_stat_activity WHERE query ^@ '/* knn_join: waiting for memory'"
    )
    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(large.sqlstate, f"SELECT * FROM {endless}")]
        try:
            wait_until(lambda: db.engine("host_bytes") > 34e6, "the large call has grown")
            results.append(pool.submit(queued.sqlstate, f"SELECT * FROM {join(80001)}"))
            wait_until(lambda: db.value(phases) == 1, "the next large call waits")
            hits = db.value(copies)
            db.run("SET statement_timeout = '60s'")
            for rows in range(1000, 1020):
                assert db.value(search) == 7
                assert db.value(f"SELECT id FROM {join(rows)}") == 7
            assert db.value(copies) == hits + 20
        finally:
            db.run("SELECT pg_cancel_backend(%s)", large.pid)
        assert [result.result() for result in results] == ["57014", None]


def test_nested_calls_get_through(connect):
    inner = join(40000).replace("$j$", "$i$")
    outer = join(f"SELECT generate_series(1, 40000) UNION ALL SELECT id FROM {inner}")

    def work(db):
        db.set(cache_size=0)
        return [db.value(f"SELECT id FROM {outer}") for _ in range(2)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [connect() for _ in range(4)])) == [[7, 7]] * 4


def test_a_call_that_waits_for_a_lock_gives_its_memory_to_the_holder_of_the_lock(connect):
    holder, waiter = connect(), connect()
    holder.run("CREATE SEQUENCE IF NOT EXISTS drawn; SELECT setval('drawn', 1, false)")
    holder.run("SELECT pg_advisory_lock(1)")
    source = (
        "SELECT g FROM generate_series(1, 80001) g WHERE nextval('drawn') > 0 "
        "AND (g <= 80000 OR pg_advisory_xact_lock(1)::text = '')"
    )
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(waiter.value, f"SELECT id FROM {join(source)}")
        try:
            wait_until(lambda: holder.rows("SELECT 1 FROM pg_locks WHERE NOT granted"), "it waits")
            assert holder.value(f"SELECT id FROM {join(80000)}") == 7
        finally:
            holder.run("SELECT pg_advisory_unlock(1)")
        assert waiting.result() == 7
    assert holder.value("SELECT last_value FROM drawn") == 80001


@contextmanager
def configured(db, name, value):
    def reload(change, expected):
        db.run(f"ALTER SYSTEM {change}")
        db.run("SELECT pg_reload_conf()")
        wait_until(lambda: db.value(f"SHOW {name}") == expected, "it is reloaded")

    before = db.value(f"SHOW {name}")
    try:
        reload(f"SET {name} = '{value}'", value)
        yield
    finally:
        reload(f"RESET {name}", before)


@pytest.mark.parametrize(
    ("setting", "column"), [("engine_memory", "host_bytes"), ("engine_gpu_memory", "gpu_bytes")]
)
def test_the_limits_come_from_the_configuration_alone(connect, setting, column):
    db = connect()
    if column == "gpu_bytes" and not db.is_on_gpu():
        pytest.skip("needs device = gpu")
    db.run(f"SELECT * FROM {join(80000)}")
    assert db.sqlstate(f"SET pg_patterns.{setting} = '1GB'") == "55P02"
    assert db.engine(column) > 8 << 20
    with configured(db, f"pg_patterns.{setting}", "8MB"):
        wait_until(lambda: db.engine(column) <= 8 << 20, "the engine has shrunk")


def test_many_connections_share_a_small_gpu(gpu_db):
    calls = [digest(call) for call in big_calls(300_000).values()]
    answers = [gpu_db.value(call) for call in calls]
    with Server("small_gpu", "pg_patterns.engine_gpu_memory = '24MB'") as server:
        db = Session(server.connect())
        db.run("CREATE EXTENSION pg_patterns")
        with ThreadPoolExecutor(len(calls)) as pool:
            results = pool.map(lambda call: Session(server.connect()).value(call), calls * 2)
            assert list(results) == answers * 2
        assert db.engine("gpu_bytes") <= 24 << 20

"""memory_limit and gpu_memory_limit hold, and nothing leaks."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from calls import CALLS, TABLES, big_calls, digest
from connections import Session, process_status, wait_until
from servers import Server, check_log
from test_engine_life import own_server

MIB = 1024  # in the kB that /proc counts
# As docs/operations.md states them.
ALLOWANCE = 32 * MIB
SPARE_ON_GPU = 256 * MIB
BIG_CALLS = big_calls(1_000_000)


def growth_of_peak(db, query):
    """Returns the statement's SQLSTATE, and how far it raised the resident memory."""
    db.end_engine()
    db.run("SELECT * FROM mine_itemsets('VALUES (1, 1)', 1)")
    before = db.process_status("VmRSS")
    return db.sqlstate(query), db.process_status("VmHWM") - before


@pytest.mark.parametrize("name", BIG_CALLS)
@pytest.mark.parametrize(("limit", "sqlstate"), [(4, "53200"), (32, "either"), (256, None)])
def test_the_peak_stays_within_the_limit(db, real_memory, name, limit, sqlstate):
    db.set(memory_limit=f"{limit}MB")
    outcome, growth = growth_of_peak(db, f"SELECT count(*) FROM {BIG_CALLS[name]}")
    assert outcome in (("53200", None) if sqlstate == "either" else (sqlstate,))
    assert growth <= 1.2 * limit * MIB + ALLOWANCE


def test_a_match_streams_ten_times_the_limit(db, real_memory):
    db.set(memory_limit="16MB")
    rows = "SELECT g, array_fill(g::real, ARRAY[100]) FROM (SELECT generate_series(1, 420000) g) s"
    call = f"patternMatch('{rows}', array_fill(400000, ARRAY[100]), 3)"
    outcome, growth = growth_of_peak(db, f"CREATE TABLE found AS SELECT id FROM {call}")
    assert outcome is None
    assert growth <= 1.2 * 16 * MIB + ALLOWANCE
    assert db.last_run("peak_bytes") <= 16 << 20
    assert db.rows("TABLE found") == [(400000,), (399999,), (400001,)]


def test_a_stream_of_ties_needs_no_more_memory(db):
    db.set(memory_limit="8MB")
    rows = "SELECT md5(g::text), 1 FROM (SELECT generate_series(1, 500000) g) s"
    found = db.rows(f"SELECT id FROM patternMatch_as(NULL::text, '{rows}', '{{0}}', 2)")
    assert found == db.rows(f"SELECT md5 FROM ({rows}) r ORDER BY 1 LIMIT 2")


def test_the_two_processes_hold_a_result_once(db, real_memory):
    """The result is 96 MB, and nearly all that the call holds."""
    db.run("CREATE TABLE t AS SELECT g, g::real AS x FROM generate_series(1, 3000) g")
    db.set(device="cpu")
    db.end_engine()
    db.run("SELECT * FROM mine_itemsets('VALUES (1, 1)', 1)")
    processes = db.processes()

    def resident():
        # The engine is read last, since it shrinks while the backend grows.
        return sum(process_status(pid, "RssAnon") for pid in processes)

    before = most = resident()
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(db.run, "SELECT FROM knn_join('t', 't', 2000) LIMIT 1")
        while not result.done():
            most = max(most, resident())
        result.result()
    assert 90 * MIB < most - before <= db.last_run("peak_bytes") / 1024 + ALLOWANCE


@pytest.mark.parametrize("name", BIG_CALLS)
def test_a_small_gpu_limit_gives_the_same_answer(gpu_db, name):
    query = digest(BIG_CALLS[name])
    answer = gpu_db.value(query)
    gpu_db.set(gpu_memory_limit="6MB")
    assert gpu_db.value(query) == answer


def test_too_small_a_gpu_limit(gpu_db):
    gpu_db.set(gpu_memory_limit="1kB")
    assert gpu_db.sqlstate(digest(BIG_CALLS["knn_join"])) == "53200"


def test_release_gives_back_the_gpu(tables):
    tables.end_engine()
    tables.run(digest(BIG_CALLS["knn_join"]))
    assert (tables.gpu_kb() > 0) == tables.is_on_gpu()
    tables.run("SELECT pg_patterns_release()")
    assert tables.gpu_kb() == 0
    assert tables.value(digest(CALLS["knn_join"]))


def test_freed_gpu_memory_goes_back_without_another_call(database, gpu_db):
    """`gpu_db` keeps CUDA started while the other connection's input comes and goes."""
    gpu_db.end_engine()
    gpu_db.run("SELECT * FROM knn_join('VALUES (7, 0)', 'VALUES (1, 1)')")
    # The slack is for the kernels that the join loads, and for the pool's large blocks.
    most = gpu_db.gpu_kb() + SPARE_ON_GPU + 96 * MIB
    other = database.connect()
    rows = "SELECT g, array_fill(g::real, ARRAY[256]) FROM generate_series(1, 700000) g"
    other.run(f"SELECT * FROM knn_join('{rows}', 'SELECT 1, array_fill(0, ARRAY[256])', 1)")
    assert gpu_db.gpu_kb() > most
    other.run("SELECT pg_patterns_release()")
    wait_until(lambda: gpu_db.gpu_kb() <= most, "the memory has gone back")
    assert gpu_db.gpu_kb() > 0


@pytest.fixture
def tables_on_small_gpu():
    """Freed GPU memory that the engine keeps for reuse looks like a leak. The limit caps it."""
    with own_server("pg_patterns.engine_gpu_memory = '32MB'") as (server, db):
        db.run(TABLES)
        yield db
        check_log(server.log())


def test_many_calls_leave_the_processes_flat(tables_on_small_gpu, real_memory, rounds):
    db = tables_on_small_gpu
    failing = [
        "SELECT * FROM patternMatch('SELECT id, v[1:4 - id / 2999] FROM vectors', '{0,0,0,0}')",
        "SELECT * FROM mine_itemsets('SELECT basket, 1 / (basket - 900) FROM lines', 1)",
        "SET LOCAL pg_patterns.max_results = 5; " + digest(CALLS["mine_episodes"]),
        "SET LOCAL pg_patterns.memory_limit = 64; " + digest(CALLS["knn_classify"]),
        "SET LOCAL statement_timeout = 2; " + digest(BIG_CALLS["mine_itemsets"]),
    ]
    working = [digest(call) for call in CALLS.values()]

    def usage_after(calls):
        for number in range(calls):
            db.set(cache_size="1GB" if number % 50 else 0)
            if number % 3 == 0:
                assert db.sqlstate(failing[number // 3 % len(failing)]) is not None
            else:
                db.run(working[number * 2 // 3 % len(working)])
        # The engine is a moment behind in ending a call that has failed.
        db.set(cache_size=0)
        db.run(working[0])
        wait_until(lambda: db.engine("gpu_bytes") == 0, "nothing counts against the GPU's limit")
        return {
            "gpu": db.gpu_kb(),
            "host": db.process_status("RssAnon"),
            "threads": db.process_status("Threads"),
            "descriptors": sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in db.processes()),
        }

    db.set(threads=4)
    before, after = usage_after(300), usage_after(500 * rounds)
    assert after["host"] <= before["host"] + 8 * MIB
    assert after["gpu"] <= before["gpu"] + 32 * MIB, (before, after)
    assert after["threads"] <= before["threads"] + 2
    assert after["descriptors"] <= before["descriptors"] + 2


def test_more_than_two_billion_values(stress_only, real_memory):
    limits = "pg_patterns.engine_memory = '12GB'\npg_patterns.memory_limit = '12GB'"
    rows = "SELECT g, g::real, array_fill(0::real, ARRAY[32767]) FROM generate_series(1, 66000) g"
    with Server("roomy", limits) as server:
        db = Session(server.connect())
        db.run("CREATE EXTENSION pg_patterns")
        found = db.rows(f"SELECT id FROM knn_join('{rows}', '{rows} WHERE g = 65999', 3)")
        assert found == [(65999,), (65998,), (66000,)]
        assert db.last_run("peak_bytes") > 4 << 31


def test_evicted_inputs_leave_no_memory_behind(real_memory):
    with Server("evicting", "pg_patterns.engine_memory = '180MB'") as server:
        db = Session(server.connect())
        db.run("""
            CREATE EXTENSION pg_patterns;
            CREATE TABLE bk AS
            SELECT g / 4 AS b, md5(g::text) COLLATE "C" AS i FROM generate_series(1, 20000) g""")
        rows = "SELECT generate_series(1, 340000), array_fill(1::real, ARRAY[100])"
        outcome, growth = growth_of_peak(
            db,
            f"""SELECT count(*) FROM generate_series(1, 128) g, mine_itemsets(
                  'SELECT * FROM bk WHERE b <> $1', top_k => 1, params => ARRAY[g::text]);
                SELECT * FROM knn_join('{rows}', 'SELECT 1, array_fill(0::real, ARRAY[100])')""",
        )
    assert outcome is None
    assert growth <= 1.2 * 180 * MIB + ALLOWANCE


def test_keys_and_plans_do_not_pile_up_with_large_parameters(db, real_memory):
    db.set(memory_limit="16MB")
    db.run("CREATE TABLE t AS SELECT g AS id, g::real AS x FROM generate_series(1, 100) g")
    outcome, growth = growth_of_peak(
        db,
        """DO $$
           DECLARE ids text := (SELECT string_agg(g::text, ',') FROM generate_series(1, 125000) g);
           BEGIN FOR i IN 1 .. 100 LOOP
             PERFORM FROM patternMatch('SELECT * FROM t WHERE id = ANY ($1::bigint[])', '{0}', 1,
                                       params => ARRAY['{' || -i || ',' || ids || '}']);
           END LOOP; END $$""",
    )
    assert outcome is None
    assert growth <= 1.2 * 16 * MIB + ALLOWANCE

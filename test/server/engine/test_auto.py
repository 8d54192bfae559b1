"""What device = auto and threads = 0 choose."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from calls import CALLS, big_calls, digest
from connections import wait_until


@pytest.mark.usefixtures("gpu_db")
def test_small_calls_never_start_cuda(tables):
    tables.end_engine()
    tables.set(device="auto")
    for _ in range(200):
        tables.run(digest(CALLS["patternMatch"]))
    for call in CALLS.values():
        tables.run(digest(call))
        assert tables.last_run("device") == "cpu"
    for pid in tables.processes():
        assert "libcuda" not in Path(f"/proc/{pid}/maps").read_text()


def test_repeated_calls_end_up_on_the_gpu(gpu_db):
    gpu_db.end_engine()
    gpu_db.set(device="auto", threads=1)
    gpu_db.run("""
        CREATE TABLE wide AS
        SELECT g, array_fill(g::real, ARRAY[128]) FROM generate_series(1, 200000) g""")
    gpu_db.run("VACUUM ANALYZE wide")
    query = "SELECT id FROM patternMatch('wide', array_fill(77, ARRAY[128]), 1)"

    def device():
        assert gpu_db.value(query) == 77
        return gpu_db.last_run("device")

    assert device() == "cpu"
    wait_until(lambda: device() == "gpu", "the call moves to the GPU")


def test_a_call_takes_no_threads_from_a_busy_server(database, db):
    db.end_engine()
    db.set(device="cpu")
    db.run("SELECT * FROM mine_itemsets('VALUES (1, 1)', 1)")
    threads = db.process_status("Threads")
    others = [database.connect() for _ in os.sched_getaffinity(0)]
    busy = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'DO %'"
    with ThreadPoolExecutor(len(others)) as pool:
        for other in others:
            pool.submit(other.sqlstate, "DO 'BEGIN LOOP END LOOP; END'")
        try:
            wait_until(lambda: db.value(busy) == len(others), "the others are busy")
            db.run(digest(big_calls(20_000)["knn_join"]))
            assert db.process_status("Threads") == threads
        finally:
            for other in others:
                db.run("SELECT pg_cancel_backend(%s)", other.pid)

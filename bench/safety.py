"""How soon a cancel ends a large call, what memory it really takes, and whom it holds up."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psycopg
from harness import Bench, memory_mb
from loading import load_table

MOMENTS = 8
CALLS = {
    "patternMatch, all rows": "patternMatch('points', array_fill(0.5, ARRAY[32]))",
    "knn_join": "knn_join('points', 'SELECT * FROM points WHERE id < 1000', 100, 'l1')",
    "mine_itemsets": "mine_itemsets('SELECT key, value FROM log', 0.0005)",
    "mine_itemsets, closed": "mine_itemsets('SELECT key, value FROM log', 0.002, kind => 'closed')",
    "mine_rules": "mine_rules('SELECT key, value FROM log', 0.002, 0.1)",
    "mine_episodes": "mine_episodes('SELECT at, value FROM log', 0.0001, max_span => 80, "
    "max_size => 3)",
    "episode_occurrences": "episode_occurrences('SELECT at, value FROM log', '{1,2}')",
}


def make_tables(bench: Bench) -> None:
    random = bench.random()
    points, events = bench.scaled(1_000_000), bench.scaled(3_000_000)
    ids = np.arange(points, dtype=np.int32)
    load_table(bench, "points", id=ids, v=random.random((points, 32), np.float32))
    load_table(
        bench,
        "log",
        key=random.integers(0, events // 10, events, np.int32),
        at=random.integers(0, 2 * events, events, np.int32),
        value=random.integers(0, 50, events, np.int32),
    )


def elapsed_ms(bench: Bench, query: str, timeout_ms: int = 0) -> float | None:
    """With a timeout, None if the statement ended before it."""
    start = time.perf_counter()
    try:
        bench.sql(f"SET LOCAL statement_timeout = {timeout_ms}; {query}")
        if timeout_ms:
            return None
    except psycopg.errors.QueryCanceled:
        pass
    return 1000 * (time.perf_counter() - start)


def worst_delay_ms(bench: Bench, query: str) -> tuple[float, float]:
    whole = elapsed_ms(bench, query) or 0
    timeouts = [1 + int(whole * (moment + 0.5) / MOMENTS) for moment in range(MOMENTS)]
    return whole, max((elapsed_ms(bench, query, timeout) or 0) - timeout for timeout in timeouts)


def cancel(bench: Bench) -> None:
    make_tables(bench)
    rows: list[Sequence[object]] = []
    for device in bench.devices:
        with bench.settings(device=device, cache_size=0):
            bench.sql("SELECT * FROM patternMatch('VALUES (1, 0)', '{0}')")
            for name, call in CALLS.items():
                rows.append([name, device, *worst_delay_ms(bench, f"SELECT count(*) FROM {call}")])
    bench.report("Cancelling", ["call", "device", "whole call", "worst delay"], rows)


def private_peak_mb(pid: int) -> float:
    """The peak of resident memory, less the shared buffers that the backend has touched."""
    sizes = memory_mb(pid)
    return sizes["VmHWM"] - sizes["RssShmem"]


def memory(bench: Bench) -> None:
    """In a private engine, since the peak of the shared one is that of all its calls."""
    make_tables(bench)
    rows: list[Sequence[object]] = []
    for device in bench.devices:
        for name, call in CALLS.items():
            options = f"-c pg_patterns.device={device} -c max_parallel_workers_per_gather=0"
            with psycopg.connect(autocommit=True, options=options) as fresh:
                fresh.execute("SET pg_patterns.engine = local")
                fresh.execute("SELECT count(*) FROM points UNION ALL SELECT count(*) FROM log")
                fresh.execute("SELECT * FROM patternMatch('VALUES (1, 0)', '{0}')")
                (engine,) = fresh.execute("SELECT pid FROM pg_patterns_engine()").fetchall()[0]
                processes = (fresh.info.backend_pid, engine)
                idle = sum(map(private_peak_mb, processes))
                fresh.execute(f"SELECT count(*) FROM {call}".encode())
                (counted,) = fresh.execute(
                    "SELECT peak_bytes FROM pg_patterns_last_run()"
                ).fetchall()[0]
                real = sum(map(private_peak_mb, processes)) - idle
                rows.append([name, device, idle, counted / 2**20, real])
    bench.report("Memory in MB", ["call", "device", "idle", "counted peak", "real growth"], rows)


def large_join(rows: int) -> str:
    """The engine holds 400 bytes for each row."""
    table = (
        f"SELECT g, array_fill(g::real, ARRAY[98]) FROM (SELECT generate_series(1, {rows})) s(g)"
    )
    return f"SELECT * FROM knn_join('{table}', 'SELECT 1, array_fill(7, ARRAY[98])', 1)"


def search_delays_ms(bench: Bench, device: str, others: Sequence[str]) -> list[float]:
    """Each delay counts from when the search was due, so that a pause shows in every one."""
    done = threading.Event()

    def repeat(query: str) -> None:
        options = f"-c pg_patterns.device={device} -c pg_patterns.cache_size=0"
        with psycopg.connect(autocommit=True, options=options) as connection:
            while not done.is_set():
                with suppress(psycopg.errors.OutOfMemory):
                    connection.execute(query.encode())

    search = "SELECT id FROM patternMatch('searched', array_fill(0.5, ARRAY[32]), 10)"
    delays = []
    with bench.settings(device=device), ThreadPoolExecutor(len(others) + 1) as pool:
        bench.sql(search)
        running = [pool.submit(repeat, query) for query in others]
        start = time.perf_counter()
        try:
            for due in start + np.arange(800) / 200:
                time.sleep(max(0, due - time.perf_counter()))
                bench.sql(search)
                delays.append(1000 * (time.perf_counter() - due))
        finally:
            done.set()
        for each in running:
            each.result()
    return delays


def crowding(bench: Bench) -> None:
    ids = np.arange(100_000, dtype=np.int32)
    load_table(bench, "searched", id=ids, v=bench.random().random((len(ids), 32), np.float32))
    bench.sql("CREATE INDEX ON searched USING patterns (v)")
    beside = {
        "nothing": [],
        "a call that can never fit": [large_join(2_000_000)],
        "three calls that take turns": [large_join(400_000)] * 3,
    }
    rows: list[Sequence[object]] = []
    try:
        bench.sql("ALTER SYSTEM SET pg_patterns.engine_memory = '256MB'")
        bench.sql("SELECT pg_reload_conf(), pg_sleep(0.5)")
        for device in bench.devices:
            for name, others in beside.items():
                delays = search_delays_ms(bench, device, others)
                rows.append([name, device, *map(float, np.percentile(delays, [50, 99, 100]))])
    finally:
        bench.sql("ALTER SYSTEM RESET pg_patterns.engine_memory")
        bench.sql("SELECT pg_reload_conf(), pg_sleep(0.5)")
    header = ["beside", "device", "median", "99th percentile", "worst"]
    bench.report("Searches beside large calls", header, rows)


WORKLOADS = {"cancel": cancel, "memory": memory, "crowding": crowding}

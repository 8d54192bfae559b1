"""How soon a cancel ends a large call, and how much memory such a call really takes."""

import time
from collections.abc import Sequence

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
    """Locally, since the engine's peak is that of all its calls."""
    make_tables(bench)
    rows: list[Sequence[object]] = []
    for device in bench.devices:
        for name, call in CALLS.items():
            options = f"-c pg_patterns.device={device} -c max_parallel_workers_per_gather=0"
            with psycopg.connect(autocommit=True, options=options) as fresh:
                fresh.execute("SET pg_patterns.engine = local")
                fresh.execute("SELECT count(*) FROM points UNION ALL SELECT count(*) FROM log")
                fresh.execute("SELECT * FROM patternMatch('VALUES (1, 0)', '{0}')")
                idle = private_peak_mb(fresh.info.backend_pid)
                fresh.execute(f"SELECT count(*) FROM {call}".encode())
                (counted,) = fresh.execute(
                    "SELECT peak_bytes FROM pg_patterns_last_run()"
                ).fetchall()[0]
                real = private_peak_mb(fresh.info.backend_pid) - idle
                rows.append([name, device, idle, counted / 2**20, real])
    bench.report("Memory in MB", ["call", "device", "idle", "counted peak", "real growth"], rows)


WORKLOADS = {"cancel": cancel, "memory": memory}

"""The nearest 10 as an application asks for them, beside pgvector's exact scan."""

import os
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import psycopg
from baskets import data
from harness import Bench, Row, memory_mb, ratio, require_same
from loading import as_pgvectors, load_lists, load_table
from numpy.typing import NDArray

CLUSTERS = 1000
PROBES = 1000
CLIENTS = 32
SECONDS = 4
OURS = (
    "SELECT id FROM patternMatch('SELECT id, embedding FROM docs', "
    "(SELECT v FROM probes WHERE id = {}), 10)"
)
THEIRS = (
    "SELECT id FROM docs ORDER BY embedding <-> (SELECT v::vector FROM probes WHERE id = {}) "
    "LIMIT 10"
)
Report = list[Sequence[object]]
Vectors = NDArray[np.float32]


def clustered(bench: Bench, rows: int, width: int) -> tuple[Vectors, Vectors]:
    """The rows and the probes."""
    random = bench.random()
    centres = random.standard_normal((CLUSTERS, width), np.float32)

    def fill(part: Vectors, own: np.random.Generator) -> None:
        own.standard_normal(dtype=np.float32, out=part)
        part /= 2
        part += centres[own.integers(CLUSTERS, size=len(part))]

    vectors = np.empty((rows + PROBES, width), np.float32)
    with ThreadPoolExecutor() as pool:
        seeds = map(np.random.default_rng, random.integers(2**32, size=64))
        list(pool.map(fill, np.array_split(vectors, 64), seeds))
    return vectors[:rows], vectors[rows:]


def load_docs(
    bench: Bench, rows: Vectors, probes: Vectors, load: Callable[..., None] = load_table
) -> bool:
    """Returns whether the column is of pgvector's type."""
    has_pgvector = bench.has_pgvector()
    ids = np.arange(len(rows), dtype=np.int32)
    embeddings = as_pgvectors(rows) if has_pgvector else rows
    tenants = np.random.default_rng(1).integers(1000, size=len(rows), dtype=np.int32)
    load(bench, "docs", id=ids, tenant=tenants, region=tenants, embedding=embeddings)
    load_table(bench, "probes", id=np.arange(PROBES, dtype=np.int32), v=probes)
    bench.sql(
        "ALTER TABLE docs SET (parallel_workers = 8); ALTER TABLE probes ADD PRIMARY KEY (id)"
    )
    return has_pgvector


def in_new_connection(query: str, options: str) -> tuple[float, list[Row]]:
    """The milliseconds do not include connecting."""
    with psycopg.connect(autocommit=True, options=options) as fresh:
        start = time.perf_counter()
        rows = fresh.execute(query.encode()).fetchall()
        return 1000 * (time.perf_counter() - start), rows


def time_new_connections(
    bench: Bench, query: str, options: str, before: Callable[[], object] = lambda: None
) -> tuple[float, list[list[Row]]]:
    runs = []
    for probe in range(bench.runs + 1):
        before()
        runs.append(in_new_connection(query.format(probe), options))
    return statistics.median(ms for ms, _ in runs[1:]), [rows for _, rows in runs]


def settle(bench: Bench, query: str) -> None:
    """Under auto, rows that are searched often enough move to the GPU."""
    end = time.monotonic() + (3 if "gpu" in bench.devices else 0)
    while bench.sql(query) and bench.last_run()["device"] != "gpu":
        if time.monotonic() > end:
            break


def ways(bench: Bench, label: str, has_pgvector: bool) -> Report:
    report: Report = []

    def compare(way: str, workers: int, before: Callable[[], object] = lambda: None) -> None:
        options = f"-c max_parallel_workers_per_gather={workers}"
        ours_ms, found = time_new_connections(bench, OURS, options, before)
        theirs_ms = None
        if has_pgvector:
            theirs_ms, expected = time_new_connections(bench, THEIRS, options)
            require_same(way, [set(rows) for rows in found], [set(rows) for rows in expected])
        report.append([label, way, ours_ms, theirs_ms, ratio(theirs_ms, ours_ms)])

    def release() -> None:
        """A connection that has just closed may hold on to the rows for a moment."""
        while bench.sql("SELECT 1 FROM pg_patterns_resident() WHERE source LIKE '% docs'"):
            bench.sql(f"{OURS.format(0)}; SELECT pg_patterns_release()")

    compare("first call, 8 workers", 8, release)
    settle(bench, OURS.format(0))
    report.append([label, "same connection", bench.time_sql(OURS.format).total_ms, "–", "–"])
    compare("new connection", 2)
    return report


@dataclass
class Load:
    per_second: list[float]
    latencies_ms: list[float]
    host_mb: float = 0
    gpu_mb: float = 0


def held_mb(bench: Bench) -> tuple[float, float]:
    """The private memory of the engine and of pgbench's backends, and the engine's on the GPU."""
    ((engine, gpu_bytes),) = bench.sql("SELECT pid, gpu_bytes FROM pg_patterns_engine()")
    clients = bench.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench'")
    return sum(memory_mb(pid)["RssAnon"] for (pid,) in [(engine,), *clients]), gpu_bytes / 2**20


def pgbench(bench: Bench, query: str, clients: int, settings: str = "") -> Load:
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "search.sql"
        script.write_text(f"\\set probe random(0, {PROBES - 1})\n{query.format(':probe')}")
        threads = min(clients, max(1, len(os.sched_getaffinity(0)) // 4))
        options = f"-n -M prepared -c {clients} -j {threads} -T {SECONDS} -P 1 -l -f {script}"
        with subprocess.Popen(
            ["pgbench", *options.split()],
            cwd=folder,
            env=os.environ | {"PGOPTIONS": f"{os.environ.get('PGOPTIONS', '')} {settings}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            time.sleep(SECONDS - 1)
            held = held_mb(bench)
            output = process.communicate()[0]
        require_same(output, process.returncode, 0)
        lines = [line for log in Path(folder).glob("pgbench_log*") for line in log.open()]
    rates = [float(rate) for rate in re.findall(r"progress: .* s, ([\d.]+) tps", output)]
    return Load(rates, [int(line.split()[2]) / 1000 for line in lines], *held)


def many_clients(bench: Bench, label: str) -> Report:
    report: Report = []
    for clients in (1, 8, CLIENTS):
        load = pgbench(bench, OURS, clients)
        figures = [load.per_second[1], len(load.latencies_ms) / SECONDS, load.host_mb, load.gpu_mb]
        report.append([label, clients, *map(round, figures)])
    return report


@contextmanager
def in_a_loop(statement: str, every_seconds: float = 0) -> Iterator[None]:
    """Runs it on a connection of its own until the end of the block."""
    done = threading.Event()

    def repeat() -> None:
        with psycopg.connect(autocommit=True) as connection:
            due = time.monotonic()
            while not done.wait(max(0, due - time.monotonic())):
                connection.execute(statement.encode())
                due += every_seconds

    with ThreadPoolExecutor(1) as pool:
        looping = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        looping.result()


def beside_mining(bench: Bench, label: str) -> Report:
    measure = partial(pgbench, bench, OURS, 1)
    alone = measure()
    with in_a_loop("SELECT count(*) FROM mine_itemsets('quest', 0.005)"):
        beside = measure()
    return [
        [label, name, *map(float, np.percentile(load.latencies_ms, [50, 99, 100]))]
        for name, load in [("alone", alone), ("beside quest", beside)]
    ]


def serving(bench: Bench) -> None:
    baskets = data.quest(bench.random(), bench.scaled(1_000_000))
    load_lists(bench, "quest", baskets.items, baskets.lengths)
    one: Report = []
    many: Report = []
    mixed: Report = []
    for rows, width in [(bench.scaled(1_000_000), 128), (bench.scaled(200_000), 768)]:
        label = f"{rows:,} × {width}"
        one += ways(bench, label, load_docs(bench, *clustered(bench, rows, width)))
        many += many_clients(bench, label)
        mixed += beside_mining(bench, label)
    bench.report("serving, one search", ["rows", "way", "pg_patterns", "pgvector", "ratio"], one)
    header = ["rows", "clients", "in the 2nd second", "a second", "host MB", "GPU MB"]
    bench.report("serving, searches and MB", header, many)
    bench.report("serving, latency", ["rows", "one client", "median", "99%", "longest"], mixed)


WORKLOADS = {"serving": serving}

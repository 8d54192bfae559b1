"""pg_patterns_cluster on one and on four single-threaded shards, beside the plain function."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psycopg
from baskets import data
from harness import Bench, Row, ratio, require_same
from loading import load_lists, load_table

SHARDS = 4
SHARD_SETTINGS = """
shared_buffers = 2GB
autovacuum = off
wal_level = minimal
max_wal_senders = 0
max_parallel_workers_per_gather = 0
pg_patterns.device = cpu
pg_patterns.threads = 1"""
START = f"for f in packages cluster shards; do . scripts/lib/$f.sh; done; start_shards {SHARDS}"
QUEST_SUPPORTS = (0.02, 0.01, 0.005)
HEADER = ["call", "plain", "1 shard", f"{SHARDS} shards", "ratio", "busiest shard", "coordinator"]


@dataclass
class Measured:
    ms: float
    own_cpu: float
    shard_cpu: float
    rows: list[Row]


def cpu_ms(server: Bench) -> float:
    """What the server's client backends and its engine have used so far."""
    pids = server.sql(
        "SELECT pid FROM pg_stat_activity WHERE backend_type ~ '^client' "
        "UNION ALL SELECT pid FROM pg_patterns_engine()"
    )
    threads = [path for (pid,) in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e6


@dataclass
class Shards:
    """Each shard has a table `part`, and the first has all rows in `whole` as well."""

    coordinator: Bench
    shards: list[Bench]

    def load(self, rows: int, load: Callable[[Bench, str, int, int], None]) -> None:
        load(self.shards[0], "whole", 0, rows)
        for number, shard in enumerate(self.shards):
            load(shard, "part", rows * number // SHARDS, rows * (number + 1) // SHARDS)

    def empty_caches(self) -> None:
        """An input stays while any connection that has used it is open, PL/Proxy's included."""
        self.shards[0].empty_cache()
        release = "SELECT 1, 0 FROM pg_patterns_release()"
        for name in ("single", "shards"):
            self.coordinator.sql(
                f"SELECT FROM cluster_patternMatch('{name}', '{release}', '{{0}}')"
            )
        for shard in self.shards:
            require_same("resident", shard.sql("SELECT source FROM pg_patterns_resident()"), [])

    def measure(self, bench: Bench, query: str, runs: int, first: bool) -> Measured:
        for _ in range(0 if first else 2):
            bench.sql(query)
        servers = [self.coordinator, *self.shards]
        samples = []
        for _ in range(runs):
            if first:
                self.empty_caches()
            before = [cpu_ms(server) for server in servers]
            start = time.perf_counter()
            rows = bench.sql(query)
            elapsed = 1000 * (time.perf_counter() - start)
            own, *others = [cpu_ms(s) - ms for s, ms in zip(servers, before, strict=True)]
            samples.append((elapsed, own, max(others)))
        elapsed, own, busiest = map(statistics.median, zip(*samples, strict=True))
        return Measured(elapsed, own, busiest, rows)

    def compare(self, query: str, runs: int, first: bool) -> list[Measured]:
        """`query` has a place for the function's prefix, its cluster and its table."""
        results = [
            self.measure(bench, query.format(*names), runs, first)
            for bench, names in (
                (self.shards[0], ("", "", "whole")),
                (self.coordinator, ("cluster_", "'single', ", "whole")),
                (self.coordinator, ("cluster_", "'shards', ", "part")),
            )
        ]
        for result in results[1:]:
            require_same(query[:50], result.rows, results[0].rows)
        return results


def report(bench: Bench, title: str, results: dict[str, list[Measured]]) -> None:
    rows: list[Sequence[object]] = []
    for label, (plain, one, all_) in results.items():
        times = [plain.ms, one.ms, all_.ms, ratio(all_.ms, one.ms)]
        rows.append([label, *times, all_.shard_cpu, all_.own_cpu])
    bench.report(title, HEADER, rows)


def match(shards: Shards) -> None:
    bench = shards.coordinator
    vectors = bench.random().random((bench.scaled(1_000_000), 128), np.float32)
    ids = np.arange(len(vectors), dtype=np.int32)
    shards.load(len(ids), lambda on, name, a, b: load_table(on, name, id=ids[a:b], v=vectors[a:b]))
    pattern = np.random.default_rng(1).random(128).tolist()
    results = {}
    for metric, first in (("l2", True), ("l2", False), ("l1", False), ("kl", False)):
        query = f"SELECT * FROM {{}}patternMatch({{}}'{{}}', ARRAY{pattern}, 10, '{metric}')"
        label = f"{metric}, {'first' if first else 'repeated'}"
        results[label] = shards.compare(query, bench.runs * (1 if first else 4), first)
    report(bench, "match on a cluster", results)


def quest(shards: Shards) -> None:
    bench = shards.coordinator
    baskets = data.quest(bench.random(), bench.scaled(1_000_000))
    starts = np.concatenate([[0], np.cumsum(baskets.lengths)])

    def load(on: Bench, name: str, a: int, b: int) -> None:
        load_lists(on, name, baskets.items[starts[a] : starts[b]], baskets.lengths[a:b])

    shards.load(len(baskets.lengths), load)
    results = {}
    for support in QUEST_SUPPORTS:
        call = f"{{}}mine_itemsets({{}}'SELECT items FROM {{}}', {support})"
        query = f"SELECT count(*), sum(count) FROM {call}"
        with bench.settings(work_mem="1GB"):
            measured = shards.compare(query, bench.runs, first=True)
        results[f"{support:.1%}: {measured[0].rows[0][0]:,} itemsets"] = measured
    report(bench, "quest on a cluster", results)


def start_shards(bench: Bench) -> None:
    """The shards end with the server that scripts/bench started."""
    environment = os.environ | {"SERVER_SETTINGS": SHARD_SETTINGS}
    subprocess.run(
        ["bash", "-ec", START], check=True, cwd=Path(__file__).parents[1], env=environment
    )
    bench.sql(
        f"""CREATE SERVER single FOREIGN DATA WRAPPER plproxy
            OPTIONS (p0 'host={os.environ["CLUSTER_ROOT"]}/shard0 dbname=postgres');
            CREATE USER MAPPING FOR CURRENT_USER SERVER single"""
    )


def on_shards(workload: Callable[[Shards], None]) -> Callable[[Bench], None]:
    def run(bench: Bench) -> None:
        if not bench.sql("SELECT 1 FROM pg_available_extensions WHERE name = 'plproxy'"):
            print("\nThe shards' benchmarks need PL/Proxy, which is missing.")
            return
        if not bench.sql("SELECT 1 FROM pg_foreign_server WHERE srvname = 'shards'"):
            start_shards(bench)
        hosts = [f"{os.environ['CLUSTER_ROOT']}/shard{number}" for number in range(SHARDS)]
        with ExitStack() as stack:
            links = [stack.enter_context(psycopg.connect(host=h, autocommit=True)) for h in hosts]
            shards = [replace(bench, connection=link) for link in links]
            workload(Shards(bench, shards))
            for shard in shards:
                shard.sql("DROP TABLE IF EXISTS whole, part")

    return run


WORKLOADS = {"cluster-match": on_shards(match), "cluster-quest": on_shards(quest)}

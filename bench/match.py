"""Pattern matching and k-NN, beside pgvector, FlashLib, torch, Faiss and scikit-learn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import psycopg
from harness import Bench, Timing, ratio, require_same, time_in_turns
from loading import load_table
from match_peers import (
    Found,
    Matrix,
    faiss_neighbours,
    flashlib_neighbours,
    recall,
    require_agreement,
    require_same_neighbours,
    scikit_labels,
    torch_neighbours,
)
from numpy.typing import NDArray

Report = list[Sequence[object]]
CLASSIFY = "knn_classify('train', 'test', 5)"
NOMINAL_VALUES = 5


def load_vectors(bench: Bench, name: str, vectors: Matrix) -> None:
    load_table(bench, name, id=np.arange(len(vectors), dtype=np.int32), v=vectors)


def numbers(bench: Bench, query: str) -> NDArray[Any]:
    return np.array(bench.sql(query)).ravel()


def time_on(bench: Bench, device: str, call: str, *, first: bool = False) -> Timing:
    return bench.time_with(f"SELECT count(*) FROM {call}", first=first, device=device)


def pattern(run: int) -> str:
    return ",".join(f"{value:.6f}" for value in np.random.default_rng(run).random(128))


def pattern_match(metric: str, run: int) -> str:
    return f"SELECT id FROM patternMatch('vectors', '{{{pattern(run)}}}', 10, '{metric}')"


def time_pgvector(bench: Bench, operator: str | None, workers: int) -> Timing | None:
    """In a connection of its own, whose workers do not load pg_patterns."""
    if not operator or not bench.sql("SELECT 1 FROM pg_class WHERE relname = 'pgvectors'"):
        return None
    with psycopg.connect(autocommit=True) as connection:
        own = replace(bench, connection=connection)
        own.sql(f"SET max_parallel_workers_per_gather = {workers}")
        query = f"SELECT id FROM pgvectors ORDER BY v {operator} '[{{}}]' LIMIT 10"
        own.sql(query.format(pattern(1)))
        ms, rows = own.time_peer(partial(own.sql, query.format(pattern(0))))
        return Timing(ms, 0, 0, rows, {})


def beside_pgvector(operator: str | None, theirs_ms: float | None, ours: Timing) -> list[object]:
    return [theirs_ms, ratio(theirs_ms, ours.total_ms)] if operator else ["–", "–"]


def load_match_tables(bench: Bench) -> None:
    load_vectors(
        bench, "vectors", bench.random().random((bench.scaled(1_000_000), 128), np.float32)
    )
    bench.sql("ALTER TABLE vectors SET (parallel_workers = 8)")
    if bench.has_pgvector():
        bench.sql("DROP TABLE IF EXISTS pgvectors")
        bench.sql(
            "CREATE TABLE pgvectors WITH (parallel_workers = 8) AS "
            "SELECT id, v::vector(128) FROM vectors"
        )
        bench.sql("VACUUM (FREEZE, ANALYZE) pgvectors")


def match(bench: Bench) -> None:
    load_match_tables(bench)
    first: Report = []
    repeated: Report = []
    for metric, operator in [("l2", "<->"), ("l1", "<+>"), ("kl", None)]:
        query = partial(pattern_match, metric)
        peer_ms: dict[int, float | None] = {}
        for workers in (0, 8):
            with bench.settings(max_parallel_workers_per_gather=workers):
                ours = bench.time_sql(query, first=True)
                found = bench.sql(query(0))
            require_same("cached", bench.last_run()["cached"], True)
            theirs = time_pgvector(bench, operator, workers)
            if theirs:
                require_same(metric, found, theirs.rows)
            peer_ms[workers] = theirs.total_ms if theirs else None
            beside = beside_pgvector(operator, peer_ms[workers], ours)
            first.append([f"{metric}, {workers} workers", ours.total_ms, *beside])
        for device in bench.devices:
            with bench.settings(device=device):
                bench.sql(query(0))
                ours = bench.time_sql(query)
            require_same("cached", ours.last_run["cached"], True)
            beside = beside_pgvector(operator, peer_ms[0], ours)
            repeated.append([f"{metric}, {device}", ours.total_ms, ours.compute_ms, *beside])
    bench.report("match, first call", ["metric", "pg_patterns", "pgvector", "ratio"], first)
    header = ["metric", "pg_patterns", "compute", "pgvector, serial", "ratio"]
    bench.report("match, repeated call", header, repeated)


def load_examples(bench: Bench, rows: int, nominals: int = 0) -> tuple[Matrix, Any, Matrix]:
    """Tables train and test with 50 features, one in each column. Returns them for the peers."""
    random = bench.random()
    labels = random.integers(2, size=rows, dtype=np.int32)
    sides = []
    for name, head in [("train", {"label": labels}), ("test", {})]:
        values = random.random((rows, 50 - nominals), np.float32)
        codes = random.integers(NOMINAL_VALUES, size=(rows, nominals), dtype=np.uint8)
        features = {f"x{i}": column for i, column in enumerate(values.T)}
        features |= {f"c{i}": (column + ord("a")).view("S1") for i, column in enumerate(codes.T)}
        load_table(bench, name, id=np.arange(rows, dtype=np.int32), **head, **features)
        one_hot = (np.eye(NOMINAL_VALUES) / np.sqrt(2))[codes].reshape(rows, -1)
        sides.append(np.hstack([values, one_hot], dtype=np.float32))
    return sides[0], labels, sides[1]


def compare_compute(
    bench: Bench, label: str, call: str, neighbours: str, sides: tuple[Matrix, Matrix], k: int
) -> Report:
    """Each device beside its peers. `neighbours` lists the ids that those should find."""
    peers: dict[str, dict[str, Callable[[], Found]]] = {
        "gpu": {"torch": partial(torch_neighbours, bench, *sides, k)}
        | {
            f"FlashLib, {dtype}": partial(flashlib_neighbours, bench, *sides, k, dtype)
            for dtype in ("float32", "float16")
        },
        "cpu": {"Faiss": partial(faiss_neighbours, bench, *sides, k)},
    }
    report: Report = []
    for device in bench.devices:
        timings = time_on(bench, device, call, first=True), time_on(bench, device, call)
        own = [ms for timing in timings for ms in (timing.total_ms, timing.compute_ms)]
        with bench.settings(device=device):
            ours = numbers(bench, neighbours).reshape(-1, k)
        for name, search in peers[device].items():
            peer_ms, theirs = search()
            require_same_neighbours(name, *sides, ours, theirs)
            found = None if theirs is None else recall(ours, theirs)
            report.append(
                [f"{label}, {device}", *own, name, peer_ms, found, ratio(peer_ms, own[-1])]
            )
    return report


COMPUTE_HEADER = [
    "input",
    "first call",
    "its compute",
    "repeated call",
    "its compute",
    "peer",
    "peer's compute",
    "its recall",
    "ratio",
]


def knn(bench: Bench) -> None:
    compute: Report = []
    whole: Report = []
    for label, nominals in [("50 numbers", 0), ("40 numbers and 10 nominal", 10)]:
        train, labels, test = load_examples(bench, bench.scaled(100_000), nominals)
        columns = ", ".join(
            ["id"] + [f"x{i}" for i in range(50 - nominals)] + [f"c{i}" for i in range(nominals)]
        )
        neighbours = (
            f"SELECT id FROM knn_join('SELECT {columns} FROM train', 'test', 5, 'mixed_euclidean')"
        )
        rows = compare_compute(bench, label, CLASSIFY, neighbours, (train, test), 5)
        compute += rows
        peer_ms, theirs = scikit_labels(bench, train, labels, test, 5)
        require_agreement(
            "scikit-learn", numbers(bench, f"SELECT label::int FROM {CLASSIFY}"), theirs
        )
        for name, first_ms in {row[0]: row[1] for row in rows}.items():
            assert isinstance(first_ms, float)
            whole.append([name, first_ms, peer_ms, ratio(peer_ms, first_ms)])
    bench.report("knn", COMPUTE_HEADER, compute)
    bench.report("knn, whole first call", ["input", "pg_patterns", "scikit-learn", "ratio"], whole)


def join(bench: Bench) -> None:
    random = bench.random()
    table, queries = (random.random((bench.scaled(n), 128), np.float32) for n in (10**6, 10**4))
    load_vectors(bench, "vectors", table)
    load_vectors(bench, "queries", queries)
    call = "knn_join('vectors', 'queries', 10)"
    report = compare_compute(bench, "l2", call, f"SELECT id FROM {call}", (table, queries), 10)
    bench.report("join", COMPUTE_HEADER, report)


def knn_sizes(bench: Bench) -> None:
    """The sizes that Kovács and Prekopcsák measured."""
    report: Report = []
    for rows in map(bench.scaled, (5_000, 10_000, 50_000, 100_000)):
        load_examples(bench, rows)
        timings = [time_on(bench, device, CLASSIFY, first=True) for device in bench.devices]
        report.append([rows, *(ms for t in timings for ms in (t.total_ms, t.compute_ms))])
    header = [f"{device}, {part}" for device in bench.devices for part in ("call", "compute")]
    bench.report("knn by size, first call", ["rows on each side", *header], report)


# Searched rows, features, queries and the metric.
KERNEL_CASES = [
    (1_000, 16, 1, "l2"),
    (1_000, 16, 1_000, "l2"),
    (30_000, 16, 4, "l2"),
    (30_000, 16, 100, "l2"),
    (30_000, 16, 3_000, "l1"),
    (1_000_000, 4, 1, "l2"),
    (1_000_000, 4, 30, "l2"),
    (1_000_000, 4, 1_000, "l2"),
    (300_000, 128, 1, "l2"),
    (300_000, 128, 4, "cosine"),
    (300_000, 128, 16, "l2"),
    (300_000, 128, 16, "l1"),
    (300_000, 128, 64, "l1"),
    (300_000, 128, 16, "kl"),
    (300_000, 128, 64, "jensen_shannon"),
    (300_000, 128, 256, "inner_product"),
    (30_000, 400, 8, "l2"),
    (30_000, 400, 1_000, "cosine"),
]


def match_kernels(bench: Bench) -> None:
    """What `auto` loses against the best forced choice, with the inputs cached."""
    kernels = ["scan", "tiled", "tensor"] if "gpu" in bench.devices else []
    report: Report = []
    loaded = None
    for rows, width, count, metric in KERNEL_CASES:
        if loaded != (rows, width):
            loaded = (rows, width)
            load_vectors(bench, "vectors", bench.random().random((bench.scaled(rows), width), "f"))
        load_vectors(bench, "queries", np.random.default_rng(1).random((count, width), "f"))
        query = f"SELECT count(*) FROM knn_join('vectors', 'queries', 10, '{metric}')"
        time_with = partial(bench.time_with, query)
        timings = time_in_turns(
            {"cpu": partial(time_with, device="cpu")}
            | {k: partial(time_with, device="gpu", match_kernel=k) for k in kernels}
            | {"auto": partial(time_with, device="auto")}
        )
        auto = timings.pop("auto")
        forced: list[float | str] = [
            timing.compute_ms if name in ("cpu", timing.last_run["kernel"]) else "-"
            for name, timing in timings.items()
        ]
        best = min(ms for ms in forced if isinstance(ms, float))
        report.append(
            [
                f"{bench.scaled(rows):,} × {width}, {count:,} queries, {metric}",
                *forced,
                auto.compute_ms,
                "{device} {kernel}".format(**auto.last_run),
                ratio(auto.compute_ms, best),
            ]
        )
    header = ["input", "cpu", *kernels, "auto", "chosen", "of best"]
    bench.report("kernel choice, compute", header, report)


WORKLOADS = {
    "match": match,
    "knn": knn,
    "join": join,
    "knn_sizes": knn_sizes,
    "match_kernels": match_kernels,
}

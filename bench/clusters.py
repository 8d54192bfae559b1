"""Clusters and outliers, beside scikit-learn on the same rows and with the answers compared."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from harness import Bench, peer, ratio, require_same
from loading import load_table
from match_peers import time_on_gpu
from numpy.typing import NDArray
from sentences import embeddings

Matrix = NDArray[Any]

CENTRES = 1000
ROUNDS = 10


def places(bench: Bench, rows: int, width: int = 2) -> Matrix:
    random = bench.random()
    centres = random.uniform(0, 100, (50, width))
    return centres[random.integers(0, 50, rows)] + random.normal(size=(rows, width))


def some_embeddings(bench: Bench, rows: int) -> Matrix | None:
    return embeddings(bench.scaled(rows))


def load(bench: Bench, matrix: Matrix) -> None:
    load_table(bench, "items", id=np.arange(len(matrix), dtype=np.int32), v=matrix)


@dataclass
class Contest:
    """A call on the table items, and the same work for scikit-learn."""

    name: str
    call: str
    column: str
    module: str
    fit: Callable[[Any], Matrix]  # of that module; gives what the column has
    agreement: Callable[[Matrix, Matrix], float]
    least_agreement: float


def same_partition(ours: Matrix, theirs: Matrix) -> float:
    metrics = peer("sklearn.metrics")
    assert metrics is not None
    return float(metrics.adjusted_rand_score(ours, theirs))


def same_values(ours: Matrix, theirs: Matrix) -> float:
    return float(np.isclose(ours, theirs, rtol=1e-3).mean())


def run(bench: Bench, data: str, matrix: Matrix, contest: Contest) -> list[Sequence[object]]:
    theirs_ms, theirs = None, None
    if module := peer(contest.module):
        theirs_ms, theirs = bench.time_peer(partial(contest.fit, module), runs=1)
    table: list[Sequence[object]] = []
    answers = []
    for device in bench.devices:
        with bench.settings(device=device):
            query = f"SELECT count(id), sum({contest.column}) FROM {contest.call}"
            timing = bench.time_sql(query, first=True, runs=min(bench.runs, 3))
            answers.append(bench.sql(f"SELECT {contest.column} FROM {contest.call}"))
        require_same(contest.name, answers[-1], answers[0])
        agreement = None
        if theirs is not None:
            agreement = contest.agreement(np.array(answers[-1]).ravel(), theirs)
            require_same(f"{contest.name}: {agreement}", agreement >= contest.least_agreement, True)
        times = [timing.total_ms, timing.compute_ms, theirs_ms]
        ratios = [ratio(theirs_ms, timing.total_ms), ratio(theirs_ms, timing.compute_ms)]
        table.append([contest.name, data, len(matrix), device, *times, *ratios, agreement])
    return table


def report(bench: Bench, title: str, table: list[Sequence[object]]) -> None:
    times = ["first call", "its compute", "scikit-learn", "ratio", "in compute"]
    bench.report(title, ["method", "data", "rows", "device", *times, "agreement"], table)


def lloyd(matrix: Matrix) -> Contest:
    k = min(CENTRES, len(matrix) // 2)
    start = f"init_expr => 'SELECT * FROM items WHERE id < {k}'"
    return Contest(
        "k-means",
        f"kmeans_clusters('items', {k}, {start}, max_rounds => {ROUNDS})",
        "cluster",
        "sklearn.cluster",
        lambda sk: sk.KMeans(k, init=matrix[:k], max_iter=ROUNDS, tol=0).fit(matrix).labels_,
        same_partition,
        # Its single precision decides a few rows otherwise, and on noise each round spreads that.
        # Unrelated partitions have 0.
        0.3,
    )


def beside_flashlib(bench: Bench, data: str, matrix: Matrix) -> Sequence[object]:
    """Both have the rows on the GPU already."""

    def fit(flashlib: Any, rows: Any) -> Any:
        start = rows[None, :CENTRES].clone()
        return flashlib.flash_kmeans(rows, CENTRES, max_iters=ROUNDS, init_centroids=start)[0]

    query = f"SELECT count(id), sum(cluster) FROM {lloyd(matrix).call}"
    with bench.settings(device="gpu", cache_size="4GB"):
        ours_ms = bench.time_sql(query).compute_ms
    theirs_ms = time_on_gpu(bench, "flashlib", fit, matrix)[0]
    return [data, len(matrix), ours_ms, theirs_ms, ratio(theirs_ms, ours_ms)]


def clusters_kmeans(bench: Bench) -> None:
    table: list[Sequence[object]] = []
    on_gpu: list[Sequence[object]] = []
    noise = bench.random().standard_normal((bench.scaled(1_000_000), 128), np.float32)
    for data, matrix in (("noise × 128", noise), ("embeddings", some_embeddings(bench, 10**6))):
        if matrix is not None:
            load(bench, matrix)
            table += run(bench, data, matrix, lloyd(matrix))
            if "gpu" in bench.devices:
                on_gpu.append(beside_flashlib(bench, data, matrix))
    report(bench, f"clusters: {ROUNDS} rounds of k-means", table)
    if on_gpu:
        header = ["data", "rows", "repeated compute", "FlashLib", "ratio"]
        bench.report("clusters: k-means beside FlashLib", header, on_gpu)


def clusters_start(bench: Bench) -> None:
    """The sum of squares that the drawn starts lead to, and the time with them."""
    cluster = peer("sklearn.cluster")
    table: list[Sequence[object]] = []
    inputs = {
        "places × 2": places(bench, bench.scaled(100_000)),
        "places × 8": places(bench, bench.scaled(100_000), 8),
        "embeddings": some_embeddings(bench, 50_000),
    }
    for data, matrix in inputs.items():
        if matrix is None:
            continue
        load(bench, matrix)
        for k in (8, 50, 200):
            query = f"SELECT sum(distance ^ 2) FROM kmeans_clusters('items', {k}, seed => %s)"
            ours = [bench.time_peer(partial(bench.sql, query, [seed]), 1) for seed in range(10)]
            row: list[object] = [data, len(matrix), k, statistics.median(ms for ms, _ in ours)]
            if cluster:
                fits = [cluster.KMeans(k, random_state=seed).fit for seed in range(10)]
                theirs = [bench.time_peer(partial(fit, matrix), 1) for fit in fits]
                squares = statistics.median(rows[0][0] for _, rows in ours)
                inertia = statistics.median(model.inertia_ for _, model in theirs)
                row += [statistics.median(ms for ms, _ in theirs), f"{squares / inertia:.3f}"]
            table.append(row if cluster else [*row, None, None])
    header = ["data", "rows", "k", "pg_patterns", "scikit-learn", "sum of squares, ours to theirs"]
    bench.report("clusters: k-means from a seed, medians of ten seeds", header, table)


def density_contests(matrix: Matrix, radius: float) -> list[Contest]:
    def factors(sk: Any) -> Any:
        return -sk.LocalOutlierFactor(n_jobs=-1).fit(matrix).negative_outlier_factor_

    return [
        Contest(
            "DBSCAN",
            f"dbscan_clusters('items', {radius})",
            "coalesce(cluster, 0)",
            "sklearn.cluster",
            lambda sk: sk.DBSCAN(radius, n_jobs=-1).fit_predict(matrix),
            same_partition,
            # It gives a row at the edge of two clusters to the one that it finds first.
            0.99,
        ),
        Contest(
            "LOF", "knn_outliers('items')", "score", "sklearn.neighbors", factors, same_values, 0.98
        ),
    ]


def clusters_density(bench: Bench) -> None:
    table: list[Sequence[object]] = []
    # At any scale a place in the middle of its group has about 25 neighbours.
    inputs = [
        ("places × 2", places(bench, bench.scaled(1_000_000)), 0.05 / bench.scale**0.5),
        ("embeddings", some_embeddings(bench, 100_000), 0.6),
    ]
    for data, matrix, radius in inputs:
        if matrix is not None:
            load(bench, matrix)
            for contest in density_contests(matrix, radius):
                table += run(bench, data, matrix, contest)
    report(bench, "clusters: DBSCAN and LOF", table)


def hierarchy(matrix: Matrix) -> Contest:
    return Contest(
        "HDBSCAN",
        "hdbscan_clusters('items', 15)",
        "coalesce(cluster, 0)",
        "sklearn.cluster",
        lambda sk: sk.HDBSCAN(15, n_jobs=-1, copy=True).fit_predict(matrix),
        same_partition,
        # It cuts edges of equal length one after another, and many edges tie at a core distance.
        0.9,
    )


def clusters_hdbscan(bench: Bench) -> None:
    table: list[Sequence[object]] = []
    inputs = {
        "places × 2": places(bench, bench.scaled(50_000)),
        "embeddings": some_embeddings(bench, 10_000),
    }
    for data, matrix in inputs.items():
        if matrix is not None:
            load(bench, matrix)
            table += run(bench, data, matrix, hierarchy(matrix))
    if "gpu" in bench.devices and (matrix := some_embeddings(bench, 10**6)) is not None:
        load(bench, matrix)
        bench.empty_cache()
        with bench.settings(device="gpu"):
            query = f"SELECT max(cluster) FROM {hierarchy(matrix).call}"
            total_ms = bench.time_peer(partial(bench.sql, query), runs=1)[0]
        times = [total_ms, bench.last_run()["compute_ms"], *["–"] * 4]
        table.append(["HDBSCAN", "embeddings", len(matrix), "gpu", *times])
    report(bench, "clusters: HDBSCAN", table)


WORKLOADS = {
    "clusters_kmeans": clusters_kmeans,
    "clusters_start": clusters_start,
    "clusters_density": clusters_density,
    "clusters_hdbscan": clusters_hdbscan,
}

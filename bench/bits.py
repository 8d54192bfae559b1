"""hamming and jaccard on hashes and on fingerprints, beside Faiss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from harness import Bench, Timing, peer, ratio, require_same
from loading import load_binary
from numpy.typing import NDArray

Bits = NDArray[np.uint8]
Report = list[Sequence[object]]
METRICS = ["hamming", "jaccard"]
K = 5
CHECKED_QUERIES = 4
MOST_CPU_ROWS = 100_000


def make_rows(bench: Bench, rows: int, bits: int, halvings: int) -> Bits:
    """A bit is set with probability 2^-halvings. One row in ten is a noisy copy of another."""
    random = bench.random()

    def noise(count: int, rarity: int) -> Bits:
        draws = random.integers(2**64, size=(rarity, count, bits // 64), dtype=np.uint64)
        words: NDArray[np.uint64] = np.bitwise_and.reduce(draws)
        return words.view(np.uint8)

    packed = noise(rows, halvings)
    copies = rows // 10
    packed[-copies:] = packed[:copies] ^ noise(copies, halvings + 4)
    return packed[random.permutation(rows)]


def load_bits(bench: Bench, name: str, packed: Bits) -> None:
    rows, width = packed.shape
    head = [("fields", ">i2"), ("id_size", ">i4"), ("id", ">i4"), ("size", ">i4"), ("bits", ">i4")]
    records = np.zeros(rows, [*head, ("bytes", "u1", width)])
    for field, value in zip(
        records.dtype.names or (),
        [2, 4, np.arange(rows), 4 + width, 8 * width, packed],
        strict=True,
    ):
        records[field] = value
    load_binary(bench, name, f"id int, v bit({8 * width})", iter([records.tobytes()]))


def nearest_by_numpy(packed: Bits, query: int, metric: str) -> list[tuple[int, float]]:
    # Debian 12's NumPy has no bitwise_count.
    ones = np.array([word.bit_count() for word in range(2**16)], np.uint8)

    def count(words: NDArray[np.uint16]) -> Any:
        return ones[words].sum(axis=1, dtype=np.float64)

    words = packed.view(np.uint16)
    distances = count(words ^ words[query])
    if metric == "jaccard":
        distances /= np.maximum(count(words | words[query]), 1)
    near = np.flatnonzero(distances <= np.partition(distances, K)[K])
    return [(int(row), distances[row]) for row in near[distances[near].argsort(kind="stable")][:K]]


def time_join(bench: Bench, table: str, packed: Bits, queries: int, metric: str) -> Timing:
    """The timed statement also returns a few queries' neighbours, which NumPy checks."""
    asking = table if queries == len(packed) else f"SELECT * FROM {table} WHERE id < {queries}"
    checked = [queries * i // CHECKED_QUERIES for i in range(CHECKED_QUERIES)]
    timing = bench.time_sql(
        f"""SELECT id, distance FROM knn_join('{table}', '{asking}', {K}, '{metric}')
            WHERE query_id IN ({", ".join(map(str, checked))})"""
    )
    expected = [row for query in checked for row in nearest_by_numpy(packed, query, metric)]
    require_same(f"{table} under {metric}", timing.rows, expected)
    return timing


def time_faiss(bench: Bench, table: str, packed: Bits, queries: int) -> float | None:
    """It breaks ties in another way, so the distances are compared."""
    faiss = peer("faiss")
    if faiss is None:
        return None
    index = faiss.IndexBinaryFlat(8 * packed.shape[1])
    index.add(packed)
    ms, (distances, _) = bench.time_peer(lambda: index.search(packed[:queries], K))
    call = f"knn_join('{table}', 'SELECT * FROM {table} WHERE id < {queries}', {K}, 'hamming')"
    ((ours,),) = bench.sql(f"SELECT array_agg(distance::int) FROM {call}")
    require_same(f"{table} beside Faiss", ours, distances.ravel().tolist())
    return ms


def time_pattern(bench: Bench, table: str, packed: Bits, metric: str) -> Timing:
    def query(row: int) -> str:
        pattern = f"bit_pattern(X'{packed[row].tobytes().hex()}')"
        return f"SELECT * FROM patternMatch('{table}', {pattern}, {K}, '{metric}')"

    require_same("one pattern", bench.sql(query(0)), nearest_by_numpy(packed, 0, metric))
    return bench.time_sql(query)


def on_the_cpu(bench: Bench, table: str, packed: Bits, queries: int) -> None:
    load_bits(bench, table, packed)
    rows: Report = []
    with bench.settings(device="cpu"):
        for metric in METRICS:
            ours = time_join(bench, table, packed, queries, metric)
            theirs = time_faiss(bench, table, packed, queries) if metric == "hamming" else None
            beside = [theirs, ratio(theirs, ours.total_ms)] if metric == "hamming" else ["–", "–"]
            rows.append([metric, len(packed), queries, ours.total_ms, ours.compute_ms, *beside])
    header = ["metric", "rows", "queries", "call", "compute", "Faiss", "ratio"]
    bench.report(f"{table}, join on the CPU", header, rows)


def on_the_gpu(bench: Bench, table: str, packed: Bits) -> None:
    rows: Report = []
    cases = [(metric, "auto", len(packed)) for metric in METRICS]
    for metric, kernel, queries in [*cases, ("hamming", "tiled", len(packed) // 100)]:
        with bench.settings(device="gpu", match_kernel=kernel):
            ours = time_join(bench, table, packed, queries, metric)
        rows.append([metric, ours.last_run["kernel"], queries, ours.total_ms, ours.compute_ms])
    header = ["metric", "kernel", "queries", "call", "compute"]
    bench.report(f"{table}, join on the GPU", header, rows)


def measure(bench: Bench, table: str, bits: int, halvings: int, cpu_queries: int) -> None:
    packed = make_rows(bench, bench.scaled(1_000_000), bits, halvings)
    load_bits(bench, table, packed)
    if "gpu" in bench.devices:
        on_the_gpu(bench, table, packed)
    rows: Report = []
    for device in bench.devices:
        for metric in METRICS:
            with bench.settings(device=device):
                ours = time_pattern(bench, table, packed, metric)
            rows.append([f"{metric}, {device}", ours.total_ms, ours.compute_ms])
    bench.report(f"{table}, one pattern", ["metric", "call", "compute"], rows)
    if "cpu" in bench.devices:
        fewer = make_rows(bench, min(len(packed), MOST_CPU_ROWS), bits, halvings)
        on_the_cpu(bench, table, fewer, min(len(fewer), cpu_queries))


def hashes(bench: Bench) -> None:
    measure(bench, "hashes", 256, 1, MOST_CPU_ROWS)


def fingerprints(bench: Bench) -> None:
    measure(bench, "fingerprints", 2048, 3, MOST_CPU_ROWS // 10)


WORKLOADS = {"hashes": hashes, "fingerprints": fingerprints}

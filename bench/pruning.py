"""Joins that need not compare every pair in full: places beside SciPy, embeddings beside Faiss."""

from functools import partial

import numpy as np
import sentences
from harness import Bench, peer, ratio
from match import COMPUTE_HEADER, Report, compare_compute, load_vectors, numbers, time_on
from match_peers import MISSING, Found, Matrix, require_agreement

CENTRES = 50
NEAREST_PLACES = 5


def make_places(bench: Bench, rows: int, width: int, *, uniform: bool) -> Matrix:
    random = bench.random()
    if uniform:
        return random.random((rows, width), np.float32)
    centres = random.random((CENTRES, width))[random.integers(CENTRES, size=rows)]
    return (centres + 0.03 * random.standard_normal((rows, width))).astype(np.float32)


def scipy_neighbours(bench: Bench, rows: Matrix) -> Found:
    """A self-join with a k-d tree on all cores, the making of the tree included."""
    if (spatial := peer("scipy.spatial")) is None:
        return MISSING
    return bench.time_peer(lambda: spatial.cKDTree(rows).query(rows, NEAREST_PLACES, workers=-1)[1])


def places(bench: Bench) -> None:
    """A first call makes the tree, and a repeated one finds it."""
    call = f"knn_join('places', 'places', {NEAREST_PLACES})"
    cases = [(100_000, 2, False), *((1_000_000, width, False) for width in (2, 3, 8))]
    report: Report = []
    for count, width, uniform in [*cases, (1_000_000, 2, True), (1_000_000, 8, True)]:
        rows = make_places(bench, bench.scaled(count), width, uniform=uniform)
        load_vectors(bench, "places", rows)
        peer_ms, theirs = scipy_neighbours(bench, rows)
        label = f"{len(rows):,} × {width}, {'uniform' if uniform else f'{CENTRES} centres'}"
        for device in bench.devices:
            time_call = partial(time_on, bench, device, call)
            first, repeated = time_call(first=True), time_call()
            with bench.settings(device=device):
                ours = numbers(bench, f"SELECT id FROM {call} LIMIT {10_000 * NEAREST_PLACES}")
            ours = ours.reshape(-1, NEAREST_PLACES)
            require_agreement("SciPy", ours, None if theirs is None else theirs[: len(ours)])
            times = [first.total_ms, first.compute_ms, repeated.compute_ms, peer_ms]
            chosen = "{device} {kernel}".format(**first.last_run)
            report.append([f"{label}, {device}", chosen, *times, ratio(peer_ms, first.compute_ms)])
    header = ["input", "ran", "first call", "its compute", "repeated compute", "cKDTree", "ratio"]
    bench.report("places, self-join", header, report)


def join_sentences(bench: Bench) -> None:
    """The embeddings have length 1, so l2 orders them as cosine does."""
    if (table := sentences.embeddings(bench.scaled(1_000_000))) is None:
        return
    queries = sentences.queries(bench.scaled(10_000))
    load_vectors(bench, "vectors", table)
    load_vectors(bench, "queries", queries)
    call = "knn_join('vectors', 'queries', 10)"
    label = f"{len(table):,} × {table.shape[1]}, {len(queries):,} queries"
    with bench.settings(cache_size="4GB"):
        report = compare_compute(bench, label, call, f"SELECT id FROM {call}", (table, queries), 10)
    bench.report("join of sentences", COMPUTE_HEADER, report)


WORKLOADS = {"places": places, "join_sentences": join_sentences}

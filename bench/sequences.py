"""Sequential patterns: a hospital's log and generated visits, beside the prefixspan package."""

import csv
import gc
import lzma
from collections.abc import Sequence
from typing import Any

import numpy as np
from harness import Bench, peer, ratio, require_same
from loading import load_table
from numpy.typing import NDArray

VISITS = 1_000_000
# The peer would need minutes for all of them.
PEER_VISITS = 30_000
PAGES = 1000
SUPPORT = 0.002
SEPSIS_COUNT = 200
DIGEST = "count(*), sum(count)::bigint, sum(size)"


def make_visits(bench: Bench, visits: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each row's visit and page. Pages follow Zipf's law, and some visits take one of 50 paths."""
    random = bench.random()
    lengths = 4 + random.poisson(6, visits)
    visit = np.repeat(np.arange(visits, dtype=np.int32), lengths)
    weights = 1 / np.arange(1, PAGES + 1)
    page = random.choice(PAGES, len(visit), p=weights / weights.sum()).astype(np.int32)
    paths = random.integers(0, PAGES, (50, 4), np.int32)
    takers = np.flatnonzero(random.random(visits) < 0.3)
    starts = (np.cumsum(lengths) - lengths)[takers] + random.integers(0, lengths[takers] - 3)
    page[starts[:, None] + np.arange(4)] = paths[random.integers(0, len(paths), len(takers))]
    return visit, page


def load_log(
    bench: Bench, sequence: NDArray[np.int32], item: NDArray[np.int32], step_size: int = 1
) -> None:
    step = np.arange(len(item), dtype=np.int32) // step_size
    load_table(bench, "sequence_log", sequence=sequence, step=step, item=item)


def read_sepsis(bench: Bench) -> tuple[NDArray[np.int32], NDArray[np.int32]] | None:
    """Each row's patient and activity. Activities of one time keep the order of the file."""
    if bench.data is None or not (path := bench.data / "sepsis.csv.xz").exists():
        return None
    with lzma.open(path, "rt") as lines:
        rows = sorted(list(csv.reader(lines))[1:], key=lambda row: row[:2])
    patient, activity = (
        np.unique([row[column] for row in rows], return_inverse=True)[1].astype(np.int32)
        for column in (0, 2)
    )
    return patient, activity


def mine(arguments: str) -> str:
    return f"SELECT {DIGEST} FROM mine_sequences('sequence_log', {arguments})"


def beside_prefixspan(
    bench: Bench, name: str, sequence: NDArray[np.int32], item: NDArray[np.int32], count: int
) -> Sequence[object]:
    load_log(bench, sequence, item)
    ours = bench.time_with(mine(f"min_count => {count}"), first=True, device="cpu")
    theirs_ms = None
    if prefixspan := peer("prefixspan"):
        lists = [part.tolist() for part in np.split(item, np.flatnonzero(np.diff(sequence)) + 1)]
        gc.disable()
        found: list[tuple[int, list[Any]]]
        theirs_ms, found = bench.time_peer(lambda: prefixspan.PrefixSpan(lists).frequent(count), 1)
        gc.enable()
        digest = len(found), sum(own for own, _ in found), sum(len(items) for _, items in found)
        require_same(name, ours.rows[0], digest)
    return [name, ours.rows[0][0], ours.total_ms, theirs_ms, ratio(theirs_ms, ours.total_ms)]


def sequences(bench: Bench) -> None:
    rows: list[Sequence[object]] = []
    if sepsis := read_sepsis(bench):
        rows.append(beside_prefixspan(bench, "sepsis", *sepsis, SEPSIS_COUNT))
    few = bench.scaled(PEER_VISITS)
    least = max(2, round(SUPPORT * few))
    rows.append(beside_prefixspan(bench, f"{few:,} visits", *make_visits(bench, few), least))
    header = ["data", "patterns", "first call", "prefixspan", "ratio"]
    bench.report("sequences: the CPU beside prefixspan", header, rows)


def sequence_devices(bench: Bench) -> None:
    visits = bench.scaled(VISITS)
    log = make_visits(bench, visits)
    rows: list[Sequence[object]] = []
    for step_size, kinds in [(1, ["all", "closed", "maximal"]), (2, ["all"])]:
        load_log(bench, *log, step_size)
        for kind in kinds:
            query = mine(f"{SUPPORT}, kind => '{kind}'")
            with bench.settings(cache_size="2GB"):
                runs = [bench.time_with(query, device=device) for device in bench.devices]
            require_same(kind, runs[0].rows, runs[-1].rows)
            times = {on: run.total_ms for on, run in zip(bench.devices, runs, strict=True)}
            gpu, cpu = times.get("gpu"), times.get("cpu")
            rows.append([visits, step_size, kind, runs[0].rows[0][0], gpu, cpu, ratio(cpu, gpu)])
    header = ["visits", "items in a step", "kind", "patterns", "gpu", "cpu", "ratio"]
    bench.report("sequences: repeated calls on each device", header, rows)


WORKLOADS = {"sequences": sequences, "sequence_devices": sequence_devices}

"""mine_itemsets beside pyfim, and its kernels against each other."""

import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np
from baskets import data, pyfim
from harness import Bench, ratio, require_same
from loading import load_lists

Generator = Callable[[np.random.Generator, int], data.Baskets]

QUEST_SUPPORT = 0.005
DENSE_SUPPORT = 0.042
PUBLIC_COUNTS = {
    "chess": 1600,
    "mushroom": 800,
    "connect": 54000,
    "retail": 10,
    "t10i4d100k": 10,
    "groceries": 3,
}
KERNELS = ("transaction_wise", "candidate_wise", "tensor", "auto")


def _counted(call: str) -> str:
    return f"SELECT count(*) FROM {call}"


def _totals(bench: Bench, call: str) -> tuple[int, int]:
    """Without the sets that every basket holds, which pyfim leaves out."""
    query = f"SELECT count(*), coalesce(sum(count), 0) FROM {call} WHERE support < 1"
    sets, counts = bench.sql(query)[0]
    return sets, int(counts)


def _load(bench: Bench, name: str, generate: Generator, count: int) -> data.Baskets:
    baskets = generate(bench.random(), count)
    load_lists(bench, name, baskets.items, baskets.lengths)
    bench.sql(f"ALTER TABLE {name} SET (parallel_workers = 8)")
    return baskets


def _compute_ms_by_choice(bench: Bench, call: str) -> list[float | None]:
    """On cached baskets: each GPU kernel, then the CPU, then device = auto."""
    choices = [("gpu", kernel) for kernel in KERNELS] + [("cpu", "auto"), ("auto", "auto")]
    times: list[float | None] = []
    answers = set()
    for device, kernel in choices:
        if device != "auto" and device not in bench.devices:
            times.append(None)
            continue
        query = f"SELECT count(*), sum(count) FROM {call}"
        timing = bench.time_with(query, device=device, itemset_kernel=kernel)
        times.append(timing.compute_ms)
        answers.add(timing.rows[0])
    require_same(f"answers to {call}", len(answers), 1)
    return times


CHOICES_HEADER = [*KERNELS[:-1], "GPU, auto", "CPU", "device auto"]


def _large(bench: Bench, name: str, generate: Generator, count: int, support: float) -> None:
    count = bench.scaled(count)
    baskets = _load(bench, name, generate, count)
    least = math.ceil(support * count)
    call = f"mine_itemsets('SELECT items FROM {name}', min_count => {least})"
    timings = {}
    for device in bench.devices:
        with bench.settings(device=device, max_parallel_workers_per_gather=8):
            timings[f"{device}, first"] = bench.time_sql(_counted(call), first=True)
            timings[f"{device}, repeated"] = bench.time_sql(_counted(call))
    ours = _totals(bench, call)
    theirs = pyfim.race(baskets, least)
    if theirs:
        require_same(name, ours, theirs.totals)
    their_ms = theirs.ms if theirs else None
    rows: list[Sequence[object]] = []
    for label, own in timings.items():
        times = [own.total_ms, own.read_ms, own.compute_ms, their_ms]
        rows.append([label, count, ours[0], *times, ratio(their_ms, own.total_ms)])
    header = ["call", "baskets", "itemsets", "whole", "its read", "its compute", "pyfim", "ratio"]
    bench.report(f"{name} beside pyfim", header, rows)
    bench.sql(f"DROP TABLE {name}")


def quest(bench: Bench) -> None:
    _large(bench, "quest", data.quest, 1_000_000, QUEST_SUPPORT)


def dense(bench: Bench) -> None:
    _large(bench, "dense", data.dense, 5_000_000, DENSE_SUPPORT)


def _peer_ms(
    bench: Bench, baskets: Sequence[Sequence[object]], count: int, kind: str, ours: tuple[int, int]
) -> list[float | None]:
    """The miner that was faster in a first run, with Python's collector on and then off."""
    runs = [pyfim.run(miner, baskets, count, kind, collect=False) for miner in pyfim.MINERS]
    if (best := min(filter(None, runs), key=lambda run: run.ms, default=None)) is None:
        return [None, None]
    require_same(f"{kind} sets", ours, best.totals)
    times: list[float | None] = []
    for collect in (True, False):
        runs = [
            pyfim.run(best.miner, baskets, count, kind, collect=collect) for _ in range(bench.runs)
        ]
        times.append(statistics.median(run.ms for run in runs if run))
    return times


def public(bench: Bench) -> None:
    """First calls, with nothing cached."""
    devices = [*bench.devices, "auto"]
    rows: list[Sequence[object]] = []
    for name, count in PUBLIC_COUNTS.items():
        if (words := data.read_public(bench.data, name)) is None:
            rows.append([name, *[None] * (len(devices) + 6)])
            continue
        numeric = words[0][0].isdigit()
        baskets: list[list[object]] = [[int(w) if numeric else w for w in own] for own in words]
        bench.sql(f"CREATE TABLE public_baskets (items {'int' if numeric else 'text'}[])")
        with bench.connection.cursor().copy("COPY public_baskets FROM STDIN") as copy:
            copy.write("".join("{" + ",".join(own) + "}\n" for own in words))
        bench.sql("VACUUM ANALYZE public_baskets")
        for kind in ("all", "closed", "maximal"):
            call = f"mine_itemsets('public_baskets', min_count => {count}, kind => '{kind}')"
            times = []
            for device in devices:
                timing = bench.time_with(_counted(call), first=True, device=device)
                times.append(timing.total_ms)
            theirs = _peer_ms(bench, baskets, count, kind, _totals(bench, call))
            ours = [timing.rows[0][0], *times, timing.read_ms, timing.compute_ms]
            rows.append([f"{name}, {kind}", *ours, *theirs, ratio(theirs[0], times[-1])])
        bench.sql("DROP TABLE public_baskets")
    header = ["data", "itemsets", *devices, "its read", "its compute", "pyfim", "no collector"]
    bench.report("public basket sets", [*header, "ratio"], rows)


def itemset_kernels(bench: Bench) -> None:
    """Every choice of kernel and device, as the baskets grow."""
    for name, generate, sizes, support in [
        ("dense", data.dense, (5_000, 50_000, 500_000, 5_000_000), DENSE_SUPPORT),
        ("quest", data.quest, (100_000, 1_000_000), QUEST_SUPPORT),
    ]:
        kernels: list[Sequence[object]] = []
        growth: list[Sequence[object]] = []
        for count in map(bench.scaled, sizes):
            _load(bench, "growing", generate, count)
            # The threshold stays above what chance reaches, however few the baskets.
            call = f"mine_itemsets('SELECT items FROM growing', {support}, min_count => 100)"
            with bench.settings(max_parallel_workers_per_gather=8):
                first = bench.time_sql(_counted(call), first=True, runs=min(bench.runs, 3))
            peak_mb = first.last_run["peak_bytes"] / 2**20
            growth.append([count, first.rows[0][0], first.total_ms, first.compute_ms, peak_mb])
            kernels.append([count, *_compute_ms_by_choice(bench, call)])
        bench.report(f"{name}: compute by kernel", ["baskets", *CHOICES_HEADER], kernels)
        header = ["baskets", "itemsets", "first call", "compute", "peak MB"]
        bench.report(f"{name}: growth", header, growth)
    bench.sql("DROP TABLE growing")


WORKLOADS = {"quest": quest, "dense": dense, "public": public, "itemset-kernels": itemset_kernels}

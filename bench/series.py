"""Time series: a random walk with planted shapes, alone and beside stumpy and SCAMP."""

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from harness import Bench, Timing, peer, ratio, require_same, time_in_turns
from loading import load_table
from numpy.typing import NDArray

Values = NDArray[np.float64]

WINDOW = 256
MATCHED_POINTS = 4_000_000
PROFILED_POINTS = 2**17
COPIES = 5
SENSORS = 1000
READINGS = 5000
FAULT_AT = 4000
# Enough to tell two profiles apart.
DIGEST = "count(*), sum(nearest_start), max(distance)"


def shape(variant: int = 0, length: int = WINDOW) -> Values:
    """A damped wave. Each variant is another pattern, and only the first is planted."""
    steps = np.linspace(0, 1, length)
    wave: Values = 20 * np.sin((9 + variant % 7 / 4) * steps) * np.exp(-steps)
    return wave


def load_walk(bench: Bench, points: int, kind: str = "walk") -> tuple[Values, list[int]]:
    """Returns the values, and the starts of the planted copies, from 1."""
    random = bench.random()
    values = random.normal(size=points)
    if kind == "spikes":
        values = np.cumsum(values) + 1e9 * (random.random(points) < 1e-3)
    elif kind == "ramp":
        values = np.arange(points, dtype=np.float64)
    elif kind == "walk":
        values = np.cumsum(values)
    starts = [(2 * copy + 1) * (points - WINDOW) // (2 * COPIES) for copy in range(COPIES)]
    for start in starts if kind == "walk" else []:
        values[start : start + WINDOW] = values[start] + shape() + random.normal(0, 0.1, WINDOW)
    load_table(bench, "walk", at=np.arange(points, dtype=np.int32), level=values)
    return values, [start + 1 for start in starts]


def match_query(variant: int, metric: str = "l2", length: int = WINDOW) -> str:
    pattern = ",".join(map(repr, shape(variant, length).tolist()))
    return f"SELECT start, distance FROM match_series('walk', '{{{pattern}}}', 10, '{metric}')"


def profile_query(window: int = WINDOW, scale: str = "zscore", columns: str = DIGEST) -> str:
    return f"SELECT {columns} FROM series_profile('walk', {window}, '{scale}')"


def in_turn(make_query: Callable[[int], str]) -> Callable[[int], str]:
    """Made beforehand, so that printing the patterns is not timed."""
    queries = [make_query(variant) for variant in range(7)]
    return lambda run: queries[run % len(queries)]


def series_match(bench: Bench) -> None:
    table: list[Sequence[object]] = []
    for kind in ("walk", "noise"):
        _, planted = load_walk(bench, bench.scaled(MATCHED_POINTS), kind)
        for metric in ("l2", "dtw"):
            answers = []
            for device in bench.devices:
                with bench.settings(device=device):
                    first = bench.time_sql(match_query(0, metric), first=True, runs=1)
                    again = bench.time_sql(in_turn(partial(match_query, metric=metric)))
                answers.append(first.rows)
                require_same(metric, answers[-1], answers[0])
                table.append(
                    [kind, metric, device, first.total_ms, again.total_ms, again.compute_ms]
                )
            if (kind, metric) == ("walk", "l2"):
                require_same("copies", sorted(start for start, _ in answers[0][:COPIES]), planted)
    header = ["series", "metric", "device", "first call", "repeated call", "its compute"]
    bench.report("series: the 10 best matches", header, table)


def series_profile(bench: Bench) -> None:
    few = bench.scaled(PROFILED_POINTS)
    cases = [
        ("walk", few, WINDOW, "zscore"),
        ("walk", few, 16, "zscore"),
        ("walk", few, few // 32, "zscore"),
        ("walk", few, WINDOW, "none"),
        ("spikes", few, WINDOW, "zscore"),
        ("ramp", few, WINDOW, "zscore"),
        ("walk", 8 * few, WINDOW, "zscore"),
    ]
    table: list[Sequence[object]] = []
    loaded = None
    for kind, points, window, scale in cases:
        if loaded != (kind, points):
            load_walk(bench, points, kind)
            loaded = kind, points
        row: list[object] = [kind, points, window, scale]
        answers = []
        for device in bench.devices:
            # It would take longer than all the rest.
            if device == "cpu" and points > 4 * PROFILED_POINTS:
                row += ["–", "–"]
                continue
            with bench.settings(device=device):
                runs = None if row[:4] == list(cases[0]) else 1
                timing = bench.time_sql(profile_query(window, scale), first=True, runs=runs)
            answers.append(timing.rows)
            require_same(kind, answers[-1], answers[0])
            row += [timing.total_ms, timing.compute_ms]
        table.append(row)
    measures = [f"{device} {part}" for device in bench.devices for part in ("call", "compute")]
    bench.report("series: profiles", ["series", "points", "window", "scale", *measures], table)


def require_close(what: str, ours: Sequence[float], theirs: NDArray[Any]) -> None:
    worst = np.abs(np.array(ours) - theirs.astype(np.float64)).max()
    require_same(f"{what}: within the precision", bool(worst <= 1e-4 * WINDOW**0.5), True)


def match_beside(bench: Bench, stumpy: ModuleType | None) -> list[Sequence[object]]:
    values, _ = load_walk(bench, bench.scaled(MATCHED_POINTS))
    theirs_ms = None
    if stumpy:
        match = partial(stumpy.match, shape(), max_distance=np.inf, max_matches=10)
        match(values[: 9 * WINDOW])
        theirs_ms, theirs = bench.time_peer(partial(match, values), runs=3)
    table: list[Sequence[object]] = []
    for device in bench.devices:
        with bench.settings(device=device):
            ours_ms = bench.time_sql(in_turn(match_query)).total_ms
            starts, distances = zip(*bench.sql(match_query(0)), strict=True)
        if stumpy:
            require_same("match", list(starts), [int(index) + 1 for index in theirs[:, 1]])
            require_close("match", distances, theirs[:, 0])
        table.append(["match", len(values), device, ours_ms, theirs_ms, ratio(theirs_ms, ours_ms)])
    return table


def profile_beside(bench: Bench, stumpy: ModuleType | None) -> list[Sequence[object]]:
    values, _ = load_walk(bench, bench.scaled(PROFILED_POINTS))
    table: list[Sequence[object]] = []
    for device in bench.devices:
        name = "gpu_stump" if device == "gpu" else "stump"
        with bench.settings(device=device):
            ours_ms = bench.time_sql(profile_query(), first=True).total_ms
            distances = [distance for (distance,) in bench.sql(profile_query(columns="distance"))]
        theirs_ms = None
        if stumpy:
            stump = partial(getattr(stumpy, name), m=WINDOW)
            stump(values[: 4 * WINDOW])
            theirs_ms, theirs = bench.time_peer(partial(stump, values), runs=1)
            require_close(name, distances, theirs[:, 0])
        table.append([name, len(values), device, ours_ms, theirs_ms, ratio(theirs_ms, ours_ms)])
    return table


def series_stumpy(bench: Bench) -> None:
    # numba's CUDA part still asks for this name, which NumPy 2.5 has dropped.
    vars(np).setdefault("row_stack", np.vstack)
    stumpy = peer("stumpy")
    table = match_beside(bench, stumpy) + profile_beside(bench, stumpy)
    header = ["stumpy's function", "points", "device", "pg_patterns", "stumpy", "ratio"]
    bench.report("series: beside stumpy", header, table)


def series_scamp(bench: Bench) -> None:
    """SCAMP takes the GPU if there is one."""
    device = bench.devices[0]
    values, _ = load_walk(bench, bench.scaled(8 * PROFILED_POINTS))
    with bench.settings(device=device):
        ours_ms = bench.time_sql(profile_query(), first=True).total_ms
        distances: Values = np.array(bench.sql(profile_query(columns="distance"))).ravel()
    theirs_ms = None
    if scamp := peer("pyscamp"):
        scamp.selfjoin(values[: 64 * WINDOW], WINDOW)
        theirs_ms, (theirs, _) = bench.time_peer(partial(scamp.selfjoin, values, WINDOW), runs=1)
        # It excludes one window fewer on each side, so a few windows have a nearer neighbour.
        require_same("SCAMP", bool(np.isclose(distances, theirs, atol=1e-2).mean() > 0.99), True)
    row = [len(values), device, ours_ms, theirs_ms, ratio(theirs_ms, ours_ms)]
    header = ["points", "device", "first call", "SCAMP", "ratio"]
    bench.report("series: a profile beside SCAMP", header, [row])


def series_choice(bench: Bench) -> None:
    """`auto` beside both devices, with CUDA started and the series resident."""
    if "gpu" not in bench.devices:
        return
    table: list[Sequence[object]] = []
    for points in (2_000, 8_000, 30_000, 300_000):
        load_walk(bench, points)
        queries = {metric: match_query(1, metric) for metric in ("l2", "dtw")}
        if points <= 30_000:
            queries["profile"] = profile_query()
        for name, query in queries.items():
            choices: dict[str, Callable[[], Timing]] = {
                on: partial(bench.time_with, query, device=on) for on in ("gpu", "cpu", "auto")
            }
            gpu, cpu, auto = (timing.total_ms for timing in time_in_turns(choices).values())
            table.append([name, points, gpu, cpu, auto, ratio(auto, min(gpu, cpu))])
    header = ["call", "points", "gpu", "cpu", "auto", "loss"]
    bench.report("series: auto beside the forced choices, whole repeated calls", header, table)


def load_fleet(bench: Bench) -> int:
    """Noisy cycles with missing readings and an outage each. Returns the faulty sensor."""
    random = bench.random()
    sensors = bench.scaled(SENSORS)
    at = np.arange(READINGS, dtype=np.int32)
    periods = random.uniform(40, 200, (sensors, 1))
    level = np.sin(2 * np.pi * at / periods) + random.normal(0, 0.05, (sensors, READINGS))
    outages = random.integers(0, READINGS // 2, (sensors, 1))
    is_kept = (random.random(level.shape) >= 0.02) & ((at < outages) | (at >= outages + 50))
    faulty = sensors // 3
    level[faulty, FAULT_AT : FAULT_AT + 20] += 2
    # Readings arrive in order of time.
    times, sensor = np.nonzero(is_kept.T)
    columns = {"sensor": sensor.astype(np.int32), "at": times.astype(np.int32)}
    load_table(bench, "fleet", **columns, level=level.T[is_kept.T])
    return faulty


def series_fleet(bench: Bench) -> None:
    faulty = load_fleet(bench)
    calls = {
        "anomalies": "series_anomalies('fleet', 100)",
        "motifs": "series_motifs('fleet', 100)",
        "anomalies, 2 channels": "series_anomalies('SELECT *, level * level FROM fleet', 100)",
    }
    table: list[Sequence[object]] = []
    for name, call in calls.items():
        query = f"SELECT series::int, first_time::int, last_time::int, distance FROM {call}"
        answers = []
        for device in bench.devices:
            with bench.settings(device=device):
                timing = bench.time_sql(query, first=True, runs=None if name == "anomalies" else 1)
            answers.append(timing.rows)
            require_same(name, answers[-1], answers[0])
            table.append([name, device, timing.total_ms, timing.read_ms, timing.compute_ms])
        if name == "anomalies":
            sensor, first, last, _ = max(answers[0], key=lambda row: row[3])
            require_same("fault", (sensor, first - 20 < FAULT_AT <= last), (faulty, True))
    bench.report("series: a fleet", ["call", "device", "first call", "read", "compute"], table)


WORKLOADS = {
    "series_fleet": series_fleet,
    "series_match": series_match,
    "series_profile": series_profile,
    "series_stumpy": series_stumpy,
    "series_scamp": series_scamp,
    "series_choice": series_choice,
}

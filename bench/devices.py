"""device = auto beside the two forced choices, from small inputs to large."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from harness import Bench, Timing, ratio, require_same, time_in_turns
from loading import load_table

CALLS = {
    "patternMatch": "patternMatch('points', array_fill(0.5, ARRAY[64]), 10)",
    "knn_join": "knn_join('points', 'queries', 10)",
    "mine_itemsets": "mine_itemsets('baskets', 0.05)",
    "mine_episodes": "mine_episodes('events', 0.0002, max_span => 40, max_size => 3)",
}


def make_tables(bench: Bench, rows: int) -> None:
    random = bench.random()
    ids = np.arange(rows, dtype=np.int32)
    load_table(bench, "points", id=ids, v=random.random((rows, 64), np.float32))
    load_table(bench, "queries", id=ids[:500], v=random.random((len(ids[:500]), 64), np.float32))
    load_table(bench, "baskets", id=ids, items=random.integers(0, 30, (rows, 20), np.int32))
    load_table(bench, "events", at=ids, event=random.integers(0, 30, rows, np.int32))


def time_settled(bench: Bench, device: str, query: str) -> Timing:
    """The time of a call that keeps being repeated, with CUDA started."""
    with bench.settings(device=device):
        bench.empty_cache()
        for _ in range(30 if device == "auto" else 1):
            bench.sql(query)
            if bench.last_run()["device"] == "gpu":
                break
        return bench.time_sql(query)


def devices(bench: Bench) -> None:
    table: list[Sequence[object]] = []
    for rows in map(bench.scaled, (1_000, 10_000, 100_000, 1_000_000)):
        make_tables(bench, rows)
        for name, call in CALLS.items():
            query = f"SELECT count(*) FROM {call}"
            forced = time_in_turns(
                {on: partial(time_settled, bench, on, query) for on in [*bench.devices, "auto"]}
            )
            auto = forced.pop("auto")
            for timing in forced.values():
                require_same(name, auto.rows, timing.rows)
            times = [forced[on].total_ms if on in forced else None for on in ("cpu", "gpu")]
            loss = ratio(auto.total_ms, min(timing.total_ms for timing in forced.values()))
            table.append([name, rows, *times, auto.total_ms, auto.last_run["device"], loss])
    header = ["call", "rows", "CPU", "GPU", "auto", "auto runs on", "auto / best"]
    bench.report("The choice of device", header, table)


WORKLOADS = {"devices": devices}

"""device = auto beside the two forced choices, from small inputs to large."""

from collections.abc import Sequence

import numpy as np
from harness import Bench, ratio, require_same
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


def settled_ms(bench: Bench, device: str, query: str) -> tuple[float, str, object]:
    """The time of a call that keeps being repeated, with CUDA started."""
    with bench.settings(device=device):
        bench.empty_cache()
        for _ in range(30 if device == "auto" else 1):
            bench.sql(query)
            if bench.last_run()["device"] == "gpu":
                break
        timing = bench.time_sql(query)
    return timing.total_ms, timing.last_run["device"], timing.rows


def devices(bench: Bench) -> None:
    table: list[Sequence[object]] = []
    for rows in map(bench.scaled, (1_000, 10_000, 100_000, 1_000_000)):
        make_tables(bench, rows)
        for name, call in CALLS.items():
            query = f"SELECT count(*) FROM {call}"
            forced = {device: settled_ms(bench, device, query) for device in bench.devices}
            auto_ms, chosen, answer = settled_ms(bench, "auto", query)
            for _, _, forced_answer in forced.values():
                require_same(name, answer, forced_answer)
            times = [forced[device][0] if device in forced else None for device in ("cpu", "gpu")]
            best_ms = min(milliseconds for milliseconds, _, _ in forced.values())
            table.append([name, rows, *times, auto_ms, chosen, ratio(auto_ms, best_ms)])
    header = ["call", "rows", "CPU", "GPU", "auto", "auto runs on", "auto / best"]
    bench.report("The choice of device", header, table)


WORKLOADS = {"devices": devices}

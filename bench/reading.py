"""What the packing node gains over the rows that SPI alone gets from parallel workers."""

import numpy as np
from harness import Bench, ratio
from loading import load_table


def reading(bench: Bench) -> None:
    random = bench.random()
    pairs, vectors = bench.scaled(10_000_000), bench.scaled(1_000_000)
    load_table(
        bench,
        "pairs",
        id=np.arange(pairs, dtype=np.int32) // 10,
        item=random.integers(1000, size=pairs, dtype=np.int32),
    )
    load_table(
        bench,
        "wide",
        id=np.arange(vectors, dtype=np.int32),
        v=random.random((vectors, 128), np.float32),
    )
    inputs = [
        (f"{pairs:,} (int, int)", "pairs", "mine_itemsets('{}', 0.5)"),
        (f"{vectors:,} × 128", "wide", "knn_join('{}', 'SELECT * FROM wide LIMIT 1', 1)"),
    ]

    def read_ms(call: str, workers: int) -> float:
        with bench.settings(max_parallel_workers_per_gather=workers, device="cpu"):
            return bench.time_sql(f"SELECT count(*) FROM {call}", first=True).read_ms

    report = []
    for label, table, call in inputs:
        bench.sql(f"ALTER TABLE {table} SET (parallel_workers = 8)")
        with bench.settings(parallel_tuple_cost=0):
            serial = read_ms(call.format(table), 0)
            # Only a plan that ends in Gather is packed.
            plain = read_ms(call.format(f"SELECT * FROM {table} LIMIT {2**40}"), 8)
            packed = read_ms(call.format(table), 8)
        report.append((label, serial, plain, packed, ratio(plain, packed)))
    header = ["rows", "no workers", "8 workers, plain", "8 workers, packed", "ratio"]
    bench.report("reading", header, list(report))


WORKLOADS = {"reading": reading}

"""The reading of a first call: beside SPI alone, and beside an aggregate over the same columns."""

import numpy as np
from harness import Bench, ratio, require_same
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


def beside_an_aggregate(bench: Bench) -> None:
    """Shops have ten lines a basket, in order. A user's hundred clicks lie among all others."""
    rows = bench.scaled(10_000_000)
    item = "abs(hashint4(g) % 1000)"
    user = f"md5(abs(hashint4(-g) % {max(1, rows // 100)})::text)::uuid"
    baskets = "mine_itemsets('{}', 0.5)"
    inputs = [
        ("shops, integers", "basket, item", f"g / 10 % 1000, g / 10, {item}", baskets),
        (
            "shops, uuid and text",
            "basket, item",
            f"g / 10 % 1000, md5((g / 10)::text)::uuid, 'product ' || {item}",
            baskets,
        ),
        (
            "clicks",
            "visitor, at, page",
            f"{user}, timestamptz '2026-01-01' + g * interval '100 ms', '/page/' || {item} % 50",
            "mine_episodes('{}', 0.5, max_size => 1)",
        ),
    ]
    workers = min(8, bench.conditions.cores)
    report = []
    for label, columns, values, call in inputs:
        names = f"shop, {columns}" if call == baskets else columns
        bench.sql(f"""
            DROP TABLE IF EXISTS lines;
            CREATE UNLOGGED TABLE lines ({names}) WITH (parallel_workers = {workers})
              AS SELECT {values} FROM generate_series(1, {rows}) g""")
        bench.sql("VACUUM (FREEZE, ANALYZE) lines")
        counts = ", ".join(f"count({column})" for column in columns.split(", "))
        query = f"SELECT count(*) FROM {call.format(f'SELECT {columns} FROM lines')}"
        with bench.settings(max_parallel_workers_per_gather=workers, device="cpu"):
            plain = bench.time_sql(f"SELECT {counts} FROM lines")
            ours = bench.time_sql(query, first=True)
        require_same(label, ours.last_run["rows_read"], plain.rows[0][0])
        report.append((label, plain.total_ms, ours.read_ms, ratio(ours.read_ms, plain.total_ms)))
    header = [f"{rows:,} rows, {workers} workers", "aggregate", "reading", "ratio"]
    bench.report("reading beside an aggregate", header, list(report))


WORKLOADS = {"reading": reading, "aggregate": beside_an_aggregate}

"""A call for each group, through table_of."""

from harness import Bench, ratio, require_same

SHOPS = 1000
PER_SHOP = """
    SELECT count(*), sum(count)
    FROM (SELECT shop, table_of(basket, item) AS baskets FROM lines GROUP BY shop) s,
         mine_itemsets(s.baskets, {})"""


def make_lines(bench: Bench, rows: int, shop: str, basket: str, item: str) -> None:
    bench.sql(f"""
        DROP TABLE IF EXISTS lines;
        CREATE UNLOGGED TABLE lines (shop, basket, item)
          AS SELECT {shop}, {basket}, {item} FROM generate_series(0, {rows - 1}) g""")
    bench.sql("VACUUM (FREEZE, ANALYZE) lines")


def shops(bench: Bench) -> None:
    """A basket has ten lines, and the shops' baskets are mixed. A few items are common."""
    rows = bench.scaled(10_000_000)
    item = "(1000 * (abs(hashint4(g) % 10000) / 1e4::float8) ^ 3)::int"
    report = []
    for label, basket, product in [
        ("integers", "g / 10", item),
        ("uuid and text", "md5((g / 10)::text)::uuid", f"'product ' || {item}"),
    ]:
        make_lines(bench, rows, f"g / 10 % {SHOPS}", basket, product)
        with bench.settings(max_parallel_workers_per_gather=0):
            plain = bench.time_sql("SELECT count(basket), count(item) FROM lines GROUP BY shop")
            serial = bench.time_sql(PER_SHOP.format(0.05))
        parallel = bench.time_sql(PER_SHOP.format(0.05))
        require_same(label, parallel.rows, serial.rows)
        best = min(serial.total_ms, parallel.total_ms)
        report.append(
            (label, plain.total_ms, serial.total_ms, parallel.total_ms, ratio(best, plain.total_ms))
        )
    header = [f"{rows:,} lines", "serial count", "no workers", "default settings", "ratio"]
    bench.report("a call for each shop", header, list(report))


def small_groups(bench: Bench) -> None:
    groups = 5000
    make_lines(bench, 40 * groups, "g / 40", "g / 4", "abs(hashint4(g) % 12)")
    bench.sql("CREATE INDEX ON lines (shop)")
    grouped = "FROM (SELECT shop, table_of({}) AS t FROM lines GROUP BY shop) s"
    points = "item + 12 * basket, basket, item"
    calls = {
        "mine_itemsets": f"{grouped.format('basket, item')}, mine_itemsets(s.t, 0.3)",
        "mine_itemsets, through params": f"""FROM generate_series(0, {groups - 1}) shop,
            mine_itemsets('SELECT basket, item FROM lines WHERE shop = $1', 0.3,
                          params => ARRAY[shop::text])""",
        "mine_episodes": f"{grouped.format('basket, item')}, mine_episodes(s.t, NULL, 3, 2)",
        "knn_join": f"{grouped.format(points)}, knn_join(s.t, s.t, 2)",
        "patternMatch": f"{grouped.format(points)}, patternMatch(s.t, '{{1,1}}', 2)",
    }
    report = [
        (name, 1000 * bench.time_sql(f"SELECT count(*) {call}").total_ms / groups)
        for name, call in calls.items()
    ]
    bench.report("a call on 40 rows", ["function", "µs"], list(report))


WORKLOADS = {"shops": shops, "small_groups": small_groups}

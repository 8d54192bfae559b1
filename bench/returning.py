"""What it costs to return a row, by our plan node and by PostgreSQL's function scan."""

from harness import Bench

# One basket has every subset as an itemset, so the search is next to nothing.
CALL = "mine_itemsets('VALUES (ARRAY(SELECT generate_series(1, {})))', 1)"
USES = {"none": "count(*)", "all": "count(itemset), sum(size), max(count), sum(support)"}


def returning(bench: Bench) -> None:
    items = bench.scaled(1_000_000).bit_length()

    def nanoseconds(uses: str, suffix: str) -> float:
        timing = bench.time_with(f"SELECT {uses} FROM {CALL.format(items)} {suffix}", device="cpu")
        return (timing.total_ms - timing.compute_ms) * 1e6 / (1 << items)

    report = [
        (2**items - 1, name, nanoseconds(uses, ""), nanoseconds(uses, "WITH ORDINALITY"))
        for name, uses in USES.items()
    ]
    header = ["rows", "columns used", "result scan", "function scan"]
    bench.report("returning, ns for each row", header, list(report))


WORKLOADS = {"returning": returning}

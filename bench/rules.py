"""mine_top_rules, count_rules and recommend."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from baskets import data
from harness import Bench, require_same
from loading import load_lists

PUBLIC = ("chess", "mushroom", "retail", "t10i4d100k", "groceries")
SCORED_BASKETS = 100_000
RULES = 100_000
BASKETS_OF_PEER = 1000

OFFERS_IN_SQL = """
    SELECT id, item, score FROM (
      SELECT id, item, score, row_number() OVER (PARTITION BY id ORDER BY score DESC, item) AS rank
      FROM (SELECT id, item, max(score) AS score FROM some_baskets
            JOIN scored ON antecedent <@ items AND item <> ALL (items)
            GROUP BY id, item) best) ranked
    WHERE rank <= 5 ORDER BY id, rank"""


def _shuffled(random: np.random.Generator, baskets: data.Baskets) -> data.Baskets:
    total = len(baskets.lengths)
    items, counts = np.unique(baskets.items, return_counts=True)
    owners = np.concatenate([random.choice(total, count, replace=False) for count in counts])
    by_owner = np.repeat(items, counts)[np.argsort(owners)]
    return data.Baskets(by_owner, np.bincount(owners, minlength=total))


def _public(bench: Bench) -> None:
    rows: list[Sequence[object]] = []
    for name in PUBLIC:
        if (words := data.read_public(bench.data, name)) is None:
            rows.append([name, *[None] * 6])
            continue
        items = np.unique([word for own in words for word in own], return_inverse=True)[1]
        baskets = data.Baskets(items.astype(np.int16), np.array([len(own) for own in words]))
        row: list[object] = [name, len(words)]
        timings = []
        for version in (baskets, _shuffled(bench.random(), baskets)):
            load_lists(bench, "ruled", version.items, version.lengths)
            query = "SELECT count(*) FROM mine_top_rules('ruled')"
            timings.append(bench.time_with(query, first=True, device="cpu"))
        real, noise = timings
        row += [real.rows[0][0], real.total_ms, real.compute_ms, noise.rows[0][0], noise.total_ms]
        rows.append(row)
    header = ["data", "baskets", "rules", "whole call", "its compute"]
    header += ["rules, shuffled", "whole call, shuffled"]
    bench.report("mine_top_rules on the public basket sets", header, rows)


def _generated(bench: Bench) -> None:
    devices = [*bench.devices, "auto"]
    rows: list[Sequence[object]] = []
    for name, generate, count in [("quest", data.quest, 200_000), ("dense", data.dense, 1_000_000)]:
        baskets = generate(bench.random(), bench.scaled(count))
        load_lists(bench, "ruled", baskets.items, baskets.lengths)
        query = "SELECT count(*), sum(count) FROM mine_top_rules('ruled', 1000)"
        timings = [bench.time_with(query, device=device) for device in devices]
        require_same(f"rules of {name}", len({timing.rows[0] for timing in timings}), 1)
        rows.append([name, len(baskets.lengths), *(timing.total_ms for timing in timings)])
    bench.report("mine_top_rules on generated baskets", ["data", "baskets", *devices], rows)


def _applied(bench: Bench) -> None:
    rows: list[Sequence[object]] = []
    for name, generate, support in [("quest", data.quest, 0.006), ("dense", data.dense, 0.05)]:
        baskets = generate(bench.random(), SCORED_BASKETS)
        load_lists(bench, "ruled", baskets.items, baskets.lengths)
        bench.sql(f"""
            CREATE TABLE scored AS
            SELECT antecedent::int[], consequent[1]::int AS item, confidence AS score
            FROM mine_rules('ruled', {support}, 0.1, max_size => 5, max_consequent_size => 1)
            LIMIT {RULES};
            CREATE TABLE some_baskets AS TABLE ruled ORDER BY id LIMIT {BASKETS_OF_PEER};
            CREATE INDEX ON some_baskets USING gin (items);
            ANALYZE scored, some_baskets""")
        offers, counting = (
            bench.time_with(f"SELECT count(*) FROM {call}", first=True, device="cpu")
            for call in (
                "recommend('scored', 'ruled')",
                "count_rules('ruled', 'SELECT antecedent, item FROM scored')",
            )
        )
        their_ms, theirs = bench.time_peer(partial(bench.sql, OFFERS_IN_SQL), runs=1)
        ours = "SELECT basket::int, item::int, score FROM recommend('scored', 'some_baskets')"
        require_same(f"offers for {name}", bench.sql(ours), theirs)
        sizes = [bench.sql("SELECT count(*) FROM scored")[0][0], offers.rows[0][0]]
        rows.append([name, *sizes, offers.total_ms, offers.compute_ms, their_ms, counting.total_ms])
        bench.sql("DROP TABLE scored, some_baskets")
    header = ["data", "rules", "offers", "recommend", "its compute"]
    header += [f"SQL, {BASKETS_OF_PEER:,} baskets", "count_rules"]
    bench.report("recommend and count_rules", header, rows)


def rules(bench: Bench) -> None:
    _public(bench)
    _generated(bench)
    _applied(bench)
    bench.sql("DROP TABLE ruled")


WORKLOADS = {"rules": rules}

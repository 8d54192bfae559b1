"""Every function at two sizes along each of its dimensions, to show what grows faster than that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness import Bench, ratio

FACTOR = 10
VECTOR = "ARRAY(SELECT hashint4(g * 7919 + j) / 2e9 FROM generate_series(1, {width}) j)::real[]"


@dataclass
class Family:
    """The templates take the sizes by name. A dimension names the sizes that grow together."""

    sizes: Mapping[str, int]
    tables: Mapping[str, str]
    calls: Mapping[str, tuple[str, Sequence[str]]]


MATCHING = Family(
    {"rows": 10_000, "width": 16, "queries": 100, "k": 20, "labels": 100},
    {
        "points": f"SELECT g AS id, g % {{labels}} AS label, {VECTOR} AS v "
        "FROM generate_series(1, {rows}) g",
        "asked": f"SELECT g AS id, {VECTOR} AS v FROM generate_series(-{{queries}}, -1) g",
    },
    {
        "patternMatch": (
            "patternMatch('SELECT id, v FROM points', array_fill(0, ARRAY[{width}]), {k})",
            ["rows", "width", "k"],
        ),
        "knn_join": (
            "knn_join('SELECT id, v FROM points', 'asked', {k})",
            ["rows", "width", "queries", "k"],
        ),
        "knn_classify": (
            "knn_classify('points', 'asked', {k})",
            ["rows", "width", "queries", "k", "labels"],
        ),
        "knn_regress": (
            "knn_regress('points', 'asked', {k})",
            ["rows", "width", "queries", "k"],
        ),
    },
)

BITS = Family(
    {"rows": 20_000, "bits": 256, "queries": 100, "k": 20},
    {
        "hashes": """SELECT g AS id, decode(repeat(md5(g::text), {bits} / 128), 'hex') AS v
                     FROM generate_series(1, {rows}) g""",
        "equal": "SELECT id, (SELECT v FROM hashes WHERE id = 1) FROM hashes",
    },
    {
        f"knn_join, {metric} of {table}": (
            f"knn_join('{table}', 'SELECT * FROM {table} WHERE id <= {{queries}}', {{k}}, "
            f"'{metric}')",
            ["rows", "bits", "queries", "k"],
        )
        for metric, table in [("jaccard", "hashes"), ("hamming", "equal")]
    },
)

SHAPE = "ARRAY(SELECT sin(9.0 * g / {window}) FROM generate_series(1, {window}) g)"
# The profile of a series with itself compares all pairs, so it is left out.
SERIES = Family(
    {"points": 20_000, "window": 32, "k": 10},
    {
        "walk": """SELECT g, sum(hashint4(g) / 2e9::float8) OVER (ORDER BY g)
                   FROM generate_series(1, {points}) g"""
    },
    {
        "match_series": (f"match_series('walk', {SHAPE}, {{k}})", ["points", "window", "k"]),
        "match_series, dtw": (
            f"match_series('walk', {SHAPE}, {{k}}, 'dtw', band => 3)",
            ["points", "window", "k"],
        ),
        "series_profile": (
            "series_profile('walk', {window}, other_expr => 'SELECT * FROM walk WHERE g <= 2000')",
            ["points", "window"],
        ),
    },
)

# The popular items are the low ones, and their frequent sets are the same at every size.
BASKET_SIZES = ["baskets", "items", "baskets items", "length"]
ITEMSETS = Family(
    {"baskets": 20_000, "items": 10_000, "length": 4, "sets": 10_000},
    {
        "lines": """SELECT g / {length} AS basket,
                           abs(hashint4(g)) % CASE WHEN g % {length} < 3 THEN 20 ELSE {items} END
                    FROM generate_series(1, {baskets} * {length}) g""",
        "given": "SELECT ARRAY[g, g + 1] FROM generate_series(1, {sets}) g",
    },
    {
        "mine_itemsets": ("mine_itemsets('lines', 0.005)", BASKET_SIZES),
        "mine_rules": ("mine_rules('lines', 0.005, 0.1)", BASKET_SIZES),
        "count_itemsets": (
            "count_itemsets('lines', 'given')",
            [*BASKET_SIZES, "sets", "baskets items sets"],
        ),
        "mine_top_rules": ("mine_top_rules('lines')", BASKET_SIZES),
        "count_rules": (
            "count_rules('lines', 'SELECT a[:1], a[2] FROM given g(a)')",
            [*BASKET_SIZES, "sets", "baskets items sets"],
        ),
        "recommend": (
            "recommend('SELECT a[:1], a[2], a[1] FROM given g(a)', 'lines')",
            [*BASKET_SIZES, "sets", "baskets items sets"],
        ),
    },
)

LARGE_BASKETS = Family(
    {"length": 10_000},
    {"lines": "SELECT g % 2 AS basket, g FROM generate_series(1, 2 * {length}) g"},
    {
        f"mine_itemsets, two baskets, {name}": (f"mine_itemsets('lines', {arguments})", ["length"])
        for name, arguments in {
            "closed": "min_count => 1, kind => 'closed'",
            "maximal": "min_count => 1, kind => 'maximal'",
            "top_k": "top_k => 10, min_size => 2",
        }.items()
    },
)

LOG_SIZES = ["rows", "types", "rows types", "rows sequences", "span"]
EPISODES = Family(
    {"rows": 20_000, "types": 2_000, "sequences": 10, "span": 3, "episodes": 10_000},
    {
        "log": """SELECT g / ({rows} / {sequences}) AS sequence, g, abs(hashint4(g)) % {types}
                  FROM generate_series(1, {rows}) g""",
        "given": "SELECT ARRAY[g % {types}, g / {types}] FROM generate_series(1, {episodes}) g",
    },
    {
        "mine_episodes": (
            "mine_episodes('log', min_count => 2, max_span => {span}, max_size => 2)",
            LOG_SIZES,
        ),
        "mine_episodes, top_k": (
            "mine_episodes('log', top_k => 10, min_size => 2, max_span => {span})",
            LOG_SIZES,
        ),
        "mine_episodes, unordered": (
            "mine_episodes('log', min_count => 2, max_span => {span}, max_size => 2, "
            "ordered => false)",
            LOG_SIZES,
        ),
        "mine_episode_rules": (
            "mine_episode_rules('log', min_count => 2, min_confidence => 0.2, max_span => {span}, "
            "max_size => 2)",
            LOG_SIZES,
        ),
        "count_episodes": (
            "count_episodes('log', 'given', max_span => {span})",
            [*LOG_SIZES, "episodes", "rows types episodes"],
        ),
        "count_episode_rules": (
            "count_episode_rules('log', 'SELECT a[:1], a[2] FROM given g(a)', max_span => {span})",
            [*LOG_SIZES, "episodes", "rows types episodes"],
        ),
        "mine_sequences": (
            "mine_sequences('log', min_count => 2, max_span => {span}, max_size => 2)",
            LOG_SIZES,
        ),
        "episode_occurrences": (
            "episode_occurrences('log', '{{1,2}}', max_span => 1000 * {span})",
            LOG_SIZES,
        ),
    },
)


def time_calls(
    bench: Bench, family: Family, dimension: str, names: Sequence[str]
) -> dict[str, tuple[float, int]]:
    """A first call's milliseconds and result rows, with the sizes of `dimension` grown."""
    grown = dimension.split()
    sizes = {name: size * (FACTOR if name in grown else 1) for name, size in family.sizes.items()}
    for table, query in family.tables.items():
        bench.sql(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} AS {query.format(**sizes)}")
        bench.sql(f"VACUUM ANALYZE {table}")
    timings = {
        name: bench.time_sql(
            f"SELECT count(*) FROM {family.calls[name][0].format(**sizes)}", first=True
        )
        for name in names
    }
    return {name: (timing.total_ms, timing.rows[0][0]) for name, timing in timings.items()}


def growth(bench: Bench) -> None:
    rows: list[Sequence[object]] = []
    for family in (MATCHING, BITS, SERIES, ITEMSETS, LARGE_BASKETS, EPISODES):
        small = time_calls(bench, family, "", list(family.calls))
        users: dict[str, list[str]] = {}
        for name, (_, dimensions) in family.calls.items():
            for dimension in dimensions:
                users.setdefault(dimension, []).append(name)
        large = {grown: time_calls(bench, family, grown, names) for grown, names in users.items()}
        for name, (_, dimensions) in family.calls.items():
            for dimension in dimensions:
                (small_ms, few), (large_ms, many) = small[name], large[dimension][name]
                grown = ", ".join(dimension.split())
                rows.append([name, grown, small_ms, large_ms, ratio(large_ms, small_ms), few, many])
    header = ["function", "ten times the", "before", "after", "ratio", "rows before", "rows after"]
    bench.report("growth", header, rows)


WORKLOADS = {"growth": growth}

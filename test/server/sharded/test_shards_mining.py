"""cluster_mine_itemsets and cluster_mine_episodes against the plain functions on the union."""

import random

import pytest
from shards import LAYOUTS

BASKETS = "'SELECT key, item FROM baskets'"
LOG = "'SELECT key, at, event FROM log'"

ITEMSET_OPTIONS = [
    "0.07",
    "min_count => 9",
    "0.02, min_count => 12, min_size => 2, max_size => 3",
    "min_count => 4, containing => '{10,1,01}'",
    "min_count => 4, containing => '{}', kind => 'ALL', min_size => NULL",
    "top_k => 25",
    "top_k => 7, min_size => 3, containing => '{2}'",
    "0.2, top_k => 5000",
]
EPISODE_OPTIONS = [
    "min_count => 30, max_span => 4",
    "0.02, max_span => 5, max_gap => 2, frequency => 'minimal'",
    "0.1, min_gap => '2', max_gap => '3', frequency => 'Sequences', max_size => 4",
    "min_count => 8, contiguous => true, repeats => false, min_size => 2",
    "min_count => 30, max_span => 2.5, ordered => false",
    "min_count => 20, max_span => 3, ordered => false, repeats => false",
    "min_count => 10, max_span => 5, starts_with => '10'",
    "min_count => 10, max_span => 5, ends_with => '05', repeats => false",
    "min_count => 5, max_span => 5, starts_with => '0', ends_with => '0'",
    "top_k => 20, max_span => 6, min_size => 2",
]


@pytest.fixture(scope="module")
def by_levels(shards):
    """A connection for which nearly every first pass is too large."""
    db = shards.database.connect()
    db.set(max_proposals=1)
    return db


def load_baskets(shards, layout):
    """Which items are common drifts with the key, so ranges of keys are skewed."""
    query = """SELECT i, (floor(14 * random() ^ 2) + i / 100)::int
               FROM generate_series(1, 300) i, generate_series(1, 7)
               UNION ALL VALUES (301, NULL::int)"""
    shards.load("baskets", "item int", query, layout)


def load_log(shards, layout):
    query = """SELECT i, floor(12 * random()), 5 * (floor(4 * random() ^ 2) + i / 150)
               FROM generate_series(1, 200) i, generate_series(1, 9)"""
    shards.load("log", "at int, event int", query, layout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_itemsets(shards, by_levels, layout):
    load_baskets(shards, layout)
    for db in (shards.db, by_levels):
        for options in ITEMSET_OPTIONS:
            assert shards.same("mine_itemsets", f"{BASKETS}, {options}", db)
        for options in ("1", "min_count => 9223372036854775807", "0.1, containing => '{99}'"):
            assert shards.same("mine_itemsets", f"{BASKETS}, {options}", db) == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_episodes(shards, by_levels, layout):
    load_log(shards, layout)
    for db in (shards.db, by_levels):
        for options in EPISODE_OPTIONS:
            assert shards.same("mine_episodes", f"{LOG}, {options}", db)
        assert shards.same("mine_episodes", f"{LOG}, 0.1, ends_with => '99'", db) == []


def random_episode_options(choose):
    options = {
        "frequency": ["'non_overlapped'", "'minimal'", "'sequences'"],
        "max_span": [1, 3, 6],
        "min_gap": [1, 2],
        "max_gap": [2, 3],
        "contiguous": ["true", "false"],
        "starts_with": ["'0'", "'5'"],
        "ends_with": ["'0'", "'10'"],
    }
    if choose.random() < 0.25:
        options = {"ordered": ["false"], "frequency": ["'sequences'"], "max_span": [0, 2, 5]}
    options |= {"repeats": ["false"], "min_size": [2, 3], "max_size": [3, 4], "top_k": [1, 9, 60]}
    chosen = [f"{k} => {choose.choice(v)}" for k, v in options.items() if choose.random() < 0.4]
    return ", ".join([f"min_count => {choose.choice([3, 8, 25])}", *chosen])


def test_random_episode_options(shards, by_levels, rounds):
    load_log(shards, "ranges")
    choose = random.Random(1)
    found = 0
    for _ in range(60 * rounds):
        arguments = f"{LOG}, {random_episode_options(choose)}"
        found += sum(len(shards.same("mine_episodes", arguments, db)) for db in (None, by_levels))
    assert found > 1000 * rounds


def test_empty_everywhere(shards):
    for options in ("0.5", "min_count => 1", "top_k => 3"):
        assert shards.same("mine_itemsets", f"'SELECT 1, 1 WHERE false', {options}") == []
        assert shards.same("mine_episodes", f"'SELECT 1, 1, 1 WHERE false', {options}") == []


def test_support_is_compared_as_a_quotient(shards):
    shards.load("shares", "item int", "SELECT i, (i <= 7)::int FROM generate_series(1, 100) i")
    assert len(shards.same("mine_itemsets", "'shares', 0.07")) == 2
    assert len(shards.same("mine_itemsets", "'shares', 0.07000000000000002")) == 1


def test_minimal_windows_are_not_pruned_by_their_parts(shards, by_levels):
    query = """SELECT i, at, event FROM generate_series(1, 8) i,
               string_to_table('ABACBC', NULL) WITH ORDINALITY AS e (event, at)"""
    shards.load("letters", "at int, event text", query)
    arguments = "'letters', min_count => 16, frequency => 'minimal'"
    assert ["A", "B", "C"] in [row[0] for row in shards.same("mine_episodes", arguments, by_levels)]


def test_a_log_of_two_columns_on_one_shard(shards):
    load_log(shards, "one")
    assert shards.same("mine_episodes", "'SELECT at, event FROM log', min_count => 5")


def test_limits_of_time(shards):
    load_log(shards, "even")
    db = shards.database.connect(options="-c IntervalStyle=sql_standard")
    table = """$$SELECT key, timestamp '2020-01-01' + at * interval '7 h', event FROM log
                 WHERE key <> $1$$, params => '{3}', min_count => 30"""
    for limits in (
        "max_span => '1 day'",
        "max_span => interval '2 days -9 h', min_gap => '1 s'",
        "max_gap => '50400'",
    ):
        assert shards.same("mine_episodes", f"{table}, {limits}", db)


@pytest.mark.parametrize(
    ("item_type", "spellings"),
    [
        ("numeric", "{1.00,1.0,1.000,1.00, 10,10.0,10.0,10, 9.50,9.50,9.500,9.5}"),
        ("float8", "{0,-0,0,0, 1e100,1e100,1e100,1e100, 0.1,0.30000000000000004,0.3,0.1}"),
        (
            "interval",
            "{1 day,24:00,1 day,1 day, 10 days,240:00,240:00,240:00, 2:00,2:00,2:00,2:00}",
        ),
        ("text COLLATE folded", "{a,A,a,a, B,b,b,b, c,c,c,C}"),
        ("text", r"""{"NULL","NULL","","", "\"\"\"","\"\"\"","\\","\\", "{,}","{,}","' ","' "}"""),
    ],
)
def test_items_follow_their_type(shards, by_levels, item_type, spellings):
    """Each of three values has a spelling for each shard, and is rare on shard 3."""
    if "folded" in item_type:
        shards.db.skip_without_icu()
        shards.everywhere(
            "CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2', "
            "deterministic = false)"
        )
    query = f"""SELECT i, value, ($${spellings}$$::text[])[4 * value + i % 4 + 1]::{item_type}
                FROM generate_series(1, 80) i, generate_series(0, 2) value
                WHERE (i % 4 < 3 OR i = 3) AND (i + value) % 5 > 0"""
    shards.load("spelled", f"at int, item {item_type}", query)
    given = shards.on_shard(0, "SELECT item::text FROM spelled WHERE at = 1 LIMIT 1")[0][0]
    for db in (shards.db, by_levels):
        for options in ("min_count => 9", "top_k => 4", f"0.1, containing => ARRAY[$${given}$$]"):
            assert shards.same("mine_itemsets", f"'SELECT key, item FROM spelled', {options}", db)
        for options in (
            "ordered => false",
            f"starts_with => $${given}$$",
            f"ends_with => $${given}$$",
        ):
            assert shards.same("mine_episodes", f"'spelled', min_count => 9, {options}", db)


def test_a_shard_with_another_encoding(shards):
    shards.on_shard(1, "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with shards.servers[1].connect(dbname="latin") as connection:
        connection.execute("CREATE EXTENSION pg_patterns")
    shards.define("encodings", [shards.address(0), shards.address(1) + " dbname=latin"])
    call = "cluster_mine_itemsets('encodings', $$SELECT '{thé,é!#}'::text[]$$, 1, min_size => 2)"
    assert shards.db.rows(f"SELECT itemset, count FROM {call}") == [(["thé", "é!#"], 2)]


def test_shards_must_agree_on_the_type(shards):
    shards.load("mixed", "item int", "SELECT i / 2, 9 + i % 2 FROM generate_series(0, 15) i")
    shards.on_shard(1, "ALTER TABLE mixed ALTER item TYPE text")
    call = "cluster_mine_itemsets('shards', 'mixed', 0.5)"
    assert shards.db.sqlstate(f"SELECT * FROM {call}") == "42804"


@pytest.mark.parametrize("copies", [1, 12])
def test_a_tiny_or_skewed_shard_does_not_explode(shards, copies):
    """Shard 3 has only copies of one basket or sequence, with 2^60 patterns."""
    query = f"""SELECT i, at, (at * i) % 70 FROM generate_series(1, 400) i, generate_series(1, 3) at
                UNION ALL
                SELECT -i, at, at FROM generate_series(1, {copies}) i, generate_series(1, 60) at"""
    shards.load("skewed", "at int, item int", query, "CASE WHEN key < 0 THEN 3 ELSE key % 3 END")
    for threshold in (f"min_count => {copies + 3}", "top_k => 90"):
        assert shards.same("mine_itemsets", f"'SELECT key, item FROM skewed', {threshold}")
        assert shards.same("mine_episodes", f"'skewed', {threshold}")


def test_many_frequent_items_with_few_pairs(shards):
    """The long basket forces levels, and the 700 items could make too many pairs to count."""
    query = """SELECT i, ARRAY[i % 700, (i + 1) % 700] FROM generate_series(1, 2100) i
               UNION ALL SELECT 0, array_agg(i) FROM generate_series(1, 40) i"""
    shards.load("sparse", "items int[]", query)
    assert len(shards.same("mine_itemsets", "'sparse', min_count => 3")) == 1400
    anchored = "'SELECT items || 700 FROM sparse', min_count => 3, containing => '{700}'"
    assert len(shards.same("mine_itemsets", anchored)) == 1401
    log = """'SELECT key, at, event FROM sparse,
              unnest(700 || items || 701) WITH ORDINALITY AS e (event, at)', min_count => 3"""
    for anchor in ("starts_with => '700'", "ends_with => '701'"):
        assert len(shards.same("mine_episodes", f"{log}, {anchor}")) == 2802


def test_max_results_is_the_coordinators(shards):
    load_baskets(shards, "ranges")
    db = shards.database.connect()
    for options in ("min_count => 9", "min_count => 9, min_size => 4", "top_k => 30"):
        arguments = f"{BASKETS}, {options}"
        db.set(max_results=10**7)
        db.set(max_results=len(shards.same("mine_itemsets", arguments, db)))
        rows = len(shards.same("mine_itemsets", arguments, db))
        db.set(max_results=rows - 1)
        assert db.sqlstate(f"SELECT * FROM cluster_mine_itemsets('shards', {arguments})") == "54000"


def test_a_huge_top_k_leaves_the_threshold_in_force(shards):
    table = """'SELECT array_agg(i) FROM generate_series(1, 60) i
                UNION ALL SELECT ARRAY[0] FROM generate_series(1, 9)'"""
    call = f"cluster_mine_itemsets('shards', {table}, 0.5, top_k => 9223372036854775807)"
    assert shards.db.rows(f"SELECT itemset, count FROM {call}") == [(["0"], 36)]


def test_a_real_explosion_stops(shards):
    table = "'SELECT array_agg(i) FROM generate_series(1, 60) i'"
    call = f"cluster_mine_itemsets('shards', {table}, min_count => 1)"
    assert shards.db.sqlstate(f"SELECT * FROM {call}") == "54000"


def test_one_notice_counts_the_rows_left_out(shards):
    db = shards.database.connect()
    key = "current_setting('patterns_cluster.shard')"
    baskets, log = f"VALUES (NULL, 1), ({key}, 1)", f"VALUES ({key}, 1, NULL), ({key}, 1, 1)"
    db.run(f"SELECT * FROM cluster_mine_itemsets('shards', $${baskets}$$, 0.5)")
    db.run(f"SELECT * FROM cluster_mine_episodes('shards', $${log}$$, 0.5)")
    assert db.notices == [
        ("NOTICE", "cluster_mine_itemsets left out 4 rows with a NULL basket"),
        ("NOTICE", "cluster_mine_episodes left out 4 rows with a NULL"),
    ]

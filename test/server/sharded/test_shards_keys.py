"""A basket or a sequence on several shards is refused, and nothing else is."""

import re

import pytest
from shards import COUNT, error_of

# Two spellings of the key that stands for the number `n`.
KEYS = {
    "int": ("n - 50", "(n - 50)::bigint"),
    "bigint": ("n * -72057594037927936", "n * -72057594037927936"),
    "text": ("'é' || n", "('é' || n)::varchar"),
    "bpchar": ("n::char(4)", "n::char(9)"),
    "uuid": ("md5(n::text)::uuid", "md5(n::text)::uuid"),
    "numeric": ("round(n, 1)", "round(n, 3)"),
    "numeric and int": ("round(n, 1)", "n"),
    "float8": ("(n - 8) * 1::float8", "(8 - n) * -1::float8"),
    "interval": ("n * interval '1 day'", "n * interval '24 h'"),
    "timestamptz": ("to_timestamp(n)", "to_timestamp(n)"),
    "jsonb": ("jsonb_build_object('é', round(n, 1))", "jsonb_build_object('é', n)"),
    "array": ("ARRAY[round(n, 1)]", "ARRAY[round(n, 2)]"),
    "no hash": ("n::bit(8)", "n::bit(8)"),
    "enum": ("n::text::number", "n::text::number"),
    "array of enums": ("ARRAY[n::text::number]", "ARRAY[n::text::number]"),
    "row": (
        "ROW('1'::number, round(n, 1), NULL::text)::triple",
        "ROW('1'::number, n, NULL)::triple",
    ),
    "nondeterministic": ("('a' || n) COLLATE folded", "('A' || n) COLLATE folded"),
}
FUNCTIONS = {
    "basket": "cluster_mine_itemsets('{}', $$SELECT {}, 1 FROM {}$$, 0.5)",
    "sequence": "cluster_mine_episodes('{}', $$SELECT {}, 1, 1 FROM {}$$, 0.5)",
}


def query(noun, name="shards", key="key", table="keyed"):
    return "SELECT count FROM " + FUNCTIONS[noun].format(name, key, table)


@pytest.fixture(scope="module")
def unlike(shards):
    """Two shards that differ in their encoding, their styles and the OIDs of their enum."""
    labels = ", ".join(f"'{n}'" for n in range(100))
    shards.on_shard(1, "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with shards.servers[0].connect() as first, shards.servers[1].connect(dbname="latin") as second:
        second.execute("CREATE EXTENSION pg_patterns; CREATE TYPE other AS ENUM ('a')")
        for connection in (first, second):
            connection.execute(f"CREATE TYPE number AS ENUM ({labels})")
            connection.execute("CREATE TYPE triple AS (a number, b numeric, c text)")
        styles = "-c TimeZone=Asia/Tokyo -c IntervalStyle=iso_8601"
        shards.define("unlike", [shards.address(0), shards.address(1, styles) + " dbname=latin"])
        yield first, second


@pytest.mark.parametrize("kind", KEYS)
def test_keys_are_equal_as_their_type_says(shards, unlike, kind):
    if "folded" in KEYS[kind][0]:
        shards.db.skip_without_icu()
        for connection in unlike:
            connection.execute(
                "CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2', "
                "deterministic = false)"
            )
    for shard, connection in enumerate(unlike):
        connection.execute(
            f"""DROP TABLE IF EXISTS numbers CASCADE;
                CREATE TABLE numbers AS SELECT generate_series({shard}, 99, 2) AS n"""
        )
        connection.execute(f"CREATE VIEW keyed AS SELECT {KEYS[kind][shard]} AS key FROM numbers")
    for noun in FUNCTIONS:
        assert shards.db.rows(query(noun, "unlike")) == [(100,)]
    unlike[1].execute("INSERT INTO numbers VALUES (8)")
    for noun in FUNCTIONS:
        error = error_of(shards.db, query(noun, "unlike"))
        assert error.sqlstate == "0A000"
        assert re.fullmatch(f'{noun} ".+" is on several shards', error.message_primary)


@pytest.mark.parametrize("noun", FUNCTIONS)
def test_the_hint_works_for_keys_that_each_shard_numbers_itself(shards, noun):
    table = "generate_series(7, 9) AS key"
    error = error_of(shards.db, query(noun, table=table))
    assert error.message_primary == f'{noun} "7" is on several shards'
    assert re.fullmatch(r"Both shard 0 \(.*\) and shard 1 \(.*\) have it.", error.message_detail)
    key = error.message_hint.split(": ")[-1].rstrip(".")
    assert shards.db.rows(query(noun, key=key, table=table)) == [(3 * COUNT,)]


@pytest.mark.parametrize("noun", FUNCTIONS)
def test_a_key_of_two_columns(shards, noun):
    table = "generate_series(7, 9) AS id"
    key = "(current_setting('patterns_cluster.shard'), id)"
    assert shards.db.rows(query(noun, key=key, table=table)) == [(3 * COUNT,)]
    assert shards.db.sqlstate(query(noun, key="('a'::text, id)", table=table)) == "0A000"


def test_a_basket_without_items_and_one_of_flags(shards):
    shards.load("halves", "item int", "VALUES (1, 1), (1, NULL), (2, 1)", "item")
    for columns in ("key, item", "key, item = 1 AS a, true AS b"):
        call = f"cluster_mine_itemsets('shards', 'SELECT {columns} FROM halves', 0.5)"
        assert shards.db.sqlstate(f"SELECT * FROM {call}") == "0A000"


@pytest.mark.parametrize("key", ["key", "md5(key::text)"])
def test_more_keys_than_the_coordinator_can_hold(shards, key):
    db = shards.database.connect()
    db.set(memory_limit="16MB")
    first = "current_setting('patterns_cluster.shard')::int"
    table = f"(SELECT generate_series({first}, 399999, {COUNT}) {{}}) AS keys (key)"
    assert db.rows(query("basket", key=key, table=table.format(""))) == [(400000,)]
    for split in (77, 123456):
        extra = f"UNION ALL SELECT {split} WHERE {first} = 3"
        assert db.sqlstate(query("basket", key=key, table=table.format(extra))) == "0A000"

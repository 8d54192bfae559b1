"""No setting of a shard or of the caller changes how values travel, and memory_limit holds."""

import os

import pytest
from connections import process_status

SHARD_STYLES = [
    "-c DateStyle=SQL,DMY -c TimeZone=Asia/Tokyo -c IntervalStyle=sql_standard",
    "-c DateStyle=German -c standard_conforming_strings=off -c extra_float_digits=-9",
    "-c TimeZone=America/New_York -c IntervalStyle=iso_8601 -c bytea_output=escape",
    "-c array_nulls=off",
]
CALLER_STYLES = [
    "SELECT",
    "SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kathmandu'; SET IntervalStyle = sql_standard",
    "SET DateStyle = Postgres; SET standard_conforming_strings = off; SET bytea_output = escape",
]
ITEMS = {
    "d": "date '2024-02-01' + g % 3",
    "at": "timestamptz '2024-02-01 23:30Z' + g % 3 * interval '1 h'",
    "span": "interval '-1 day' + g % 3 * interval '2 h'",
    "f": "0.1::float8 + g % 3 * 1e-15",
    "b": "int4send(g % 3 * 92)",
    "t": "chr(92) || g % 3 || chr(39)",
}


def supported(db, style):
    """PostgreSQL 19 has only standard strings."""
    if db.connection.info.server_version < 190000:
        return style
    return style.replace("strings=off", "strings=on").replace("strings = off", "strings = on")


@pytest.fixture(scope="module")
def styled(shards):
    columns = "d date, at timestamptz, span interval, f float8, b bytea, t text"
    query = f"SELECT g, {', '.join(ITEMS.values())} FROM generate_series(1, 60) g"
    shards.load("styled", columns, query, "uneven")
    shards.db.run("DROP SERVER shards CASCADE")
    styles = [supported(shards.db, style) for style in SHARD_STYLES]
    shards.define("shards", [shards.address(*pair) for pair in enumerate(styles)])
    return shards


@pytest.fixture(params=CALLER_STYLES)
def caller(styled, request):
    db = styled.database.connect()
    db.run(supported(db, request.param))
    return db


@pytest.mark.parametrize("column", ITEMS)
def test_items_and_events(styled, caller, column):
    named = f"(SELECT {column}::text FROM styled WHERE key = 1)"
    baskets, events = (f"'SELECT key, {time}{column} FROM styled'" for time in ("", "key, "))
    assert len(styled.same("mine_itemsets", f"{baskets}, min_count => 20", caller)) == 3
    assert styled.same("mine_itemsets", f"{baskets}, 0.1, containing => ARRAY[{named}]", caller)
    assert styled.same("mine_episodes", f"{events}, 0.1, starts_with => {named}", caller)


@pytest.mark.parametrize("column", ITEMS)
def test_parameters(styled, caller, column):
    params = f"params => ARRAY[(SELECT {column}::text FROM styled WHERE key = 1)]"
    rows = f"'SELECT key, f FROM styled WHERE {column} = $1'"
    assert len(styled.same("patternMatch", f"{rows}, '{{0.1}}', {params}", caller)) == 20
    assert styled.same("knn_join", f"{rows}, {rows}, 2, {params}", caller)
    assert styled.same("mine_itemsets", f"{rows}, 1, {params}", caller)


def test_limits_of_time(styled, caller):
    log = "'SELECT key, at, 1 FROM styled UNION ALL SELECT key, at + ''22 h'', 2 FROM styled'"
    found = styled.same("mine_episodes", f"{log}, 0.1, max_gap => interval '1 day -1 hour'", caller)
    assert len(found) == 3


def test_the_coordinator_keeps_within_memory_limit(styled):
    if os.environ.get("SANITIZE"):
        pytest.skip("a sanitizer holds memory of its own")
    db = styled.database.connect()
    call = "cluster_patternMatch('shards', 'SELECT g, g FROM generate_series(1, {}) g', '{{0}}')"
    db.set(memory_limit="16MB")
    assert db.value(f"SELECT count(*) FROM {call.format(20000)}") == 80000
    before = process_status(db.pid, "VmRSS")
    assert db.sqlstate(f"SELECT count(*) FROM {call.format(500000)}") == "53200"
    assert process_status(db.pid, "VmHWM") - before <= (1.2 * 16 + 32) * 1024

"""Errors, rights, names and cancellation in pg_patterns_cluster, and its manual."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from connections import Database, wait_until
from shards import COUNT, SETUP, error_of

# Each takes a table expression that gives (integer, integer).
CALLS = {
    "patternMatch": "'{1}', k => 3",
    "knn_join": "'SELECT 1, 1'",
    "mine_itemsets": "min_count => 2",
    "mine_episodes": "min_count => 2, max_size => 1",
}
SLEEPING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
SLOW = "SELECT 1, 1 FROM pg_sleep(90)"

each_function = pytest.mark.parametrize("function", CALLS)


def arguments_of(function, table):
    if function == "mine_episodes":
        table = f"SELECT a, a, b FROM ({table}) AS pairs (a, b)"
    return f"$${table}$$, {CALLS[function]}"


def call(function, table="TABLE pairs", name="shards", schema="public"):
    return f"SELECT * FROM {schema}.cluster_{function}('{name}', {arguments_of(function, table)})"


def plain_rows(shards, function, table="TABLE pairs"):
    return shards.db.rows(f"SELECT * FROM {function}({arguments_of(function, table)})")


def wait_for_sleepers(shards, count):
    def reached():
        return sum(rows[0][0] for rows in shards.on_shards(SLEEPING)) == count

    wait_until(reached, f"{count} shards are busy")


@pytest.fixture(scope="module", autouse=True)
def pairs(shards):
    shards.load("pairs", "value int", "SELECT i, i % 3 FROM generate_series(0, 19) i")
    shards.define("nowhere", [f"host={shards.servers[0].folder}/absent"])


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("patternMatch", "NULL, '{1}'"),
        ("patternMatch", "'pairs', '{}'"),
        ("patternMatch", "'pairs', '{1}', k => 0"),
        ("patternMatch", "'pairs', '{1}', metric => 'gower'"),
        ("knn_join", "NULL, 'pairs'"),
        ("knn_join", "'pairs', 'pairs', scale => 'unit'"),
        ("knn_join", "'pairs', 'pairs', smoothing => 1"),
        ("mine_itemsets", "NULL, 0.5"),
        ("mine_itemsets", "'pairs'"),
        ("mine_itemsets", "'pairs', 1.5"),
        ("mine_itemsets", "'pairs', 0.5, kind => 'open'"),
        ("mine_itemsets", "'pairs', 0.5, min_size => 3, max_size => 2"),
        ("mine_itemsets", "'pairs', 0.5, containing => '{NULL}'"),
        ("mine_episodes", "'pairs', min_count => 0"),
        ("mine_episodes", "'pairs', 0.5, max_span => -1"),
        ("mine_episodes", "'pairs', 0.5, min_gap => 2, max_gap => 1"),
        ("mine_episodes", "'pairs', 0.5, ordered => false, ends_with => '1'"),
        ("mine_episodes", "'SELECT now(), 1', 0.5, max_span => interval '1 month'"),
    ],
)
def test_arguments_are_checked_before_any_shard_is_asked(shards, function, arguments):
    plain, ours = shards.errors(function, arguments, "nowhere")
    message = ours.message_primary.removeprefix("cluster_")
    assert (ours.sqlstate, message) == (plain.sqlstate, plain.message_primary)


@pytest.mark.parametrize(
    "refused",
    [
        "mine_itemsets('shards', 'pairs', 0.5, kind => 'closed')",
        "mine_itemsets('shards', 'pairs', 0.5, kind => 'Maximal')",
        "mine_episodes('shards', 'SELECT * FROM pairs WHERE key % 4 > 1', 0.5, max_size => 1)",
        "knn_join('shards', 'pairs', 'pairs', scale => 'zscore')",
        "knn_join('shards', 'pairs', 'pairs', metric => 'GOWER', missing => 'skip')",
        "knn_join('shards', 'pairs', 'pairs', metric => 'mixed_euclidean')",
    ],
)
def test_refusals(shards, refused):
    assert shards.db.sqlstate(f"SELECT * FROM cluster_{refused}") == "0A000"


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("patternMatch", "'absent', '{1}'"),
        ("patternMatch", "'DELETE FROM pairs', '{1}'"),
        ("patternMatch", "'SELECT (', '{1}'"),
        ("knn_join", "'SELECT 1', 'pairs'"),
        ("knn_join", "'pairs', 'SELECT 1, 2, 3'"),
        ("mine_itemsets", "'SELECT 1, $2', 0.5, params => '{1}'"),
        ("mine_itemsets", "'pairs', 0.5, containing => '{one}'"),
        ("mine_episodes", "'SELECT key, * FROM pairs', 0.5, starts_with => 'one'"),
        ("mine_episodes", "'pairs', 0.5, max_span => '1 min'"),
        ("mine_episodes", "'SELECT now(), 1', 0.5, max_span => '1 month'"),
    ],
)
def test_what_only_a_shard_can_check(shards, function, arguments):
    plain, ours = shards.errors(function, arguments)
    assert (ours.sqlstate, ours.message_hint) == (plain.sqlstate, plain.message_hint)
    assert re.match(r'shard \d \(host=.*\) of cluster "shards": ', ours.message_primary)


@each_function
def test_a_failure_names_its_shard_and_stops_the_others(shards, function):
    db = shards.database.connect()
    table = """SELECT key, 1 / (key - 2) FROM (SELECT min(key) FROM pairs) AS first (key),
               pg_sleep(CASE key WHEN 2 THEN 0.1 ELSE 90 END)"""
    error = error_of(db, call(function, table))
    assert error.sqlstate == "22012"
    assert error.message_primary == (
        f"shard 2 (host={shards.servers[2].folder} dbname=postgres) "
        'of cluster "shards": division by zero'
    )
    wait_for_sleepers(shards, 0)
    assert db.rows(call(function)) == plain_rows(shards, function)
    assert db.notices == []


@each_function
def test_an_unreachable_shard(shards, function):
    name = f"broken_{function.lower()}"
    shards.define(name, [shards.address(0), f"{shards.address(1)} port=1 password='a host=b'"])
    error = error_of(shards.db, call(function, name=name))
    assert error.sqlstate == "08001"
    assert error.message_primary.startswith(f"shard 1 (host={shards.servers[1].folder} ")
    assert "host=b" not in error.message_primary


def test_a_shard_that_stops_during_a_call_and_comes_back(shards):
    db = shards.database.connect()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(error_of, db, call("mine_itemsets", SLOW))
        wait_for_sleepers(shards, COUNT)
        shards.servers[3].stop("immediate")
        error = running.result()
    shards.servers[3].start()
    assert (error.sqlstate, error.message_primary[:8]) == ("08001", "shard 3 ")
    wait_for_sleepers(shards, 0)
    assert db.rows(call("mine_itemsets")) == plain_rows(shards, "mine_itemsets")
    shards.servers[1].stop()
    shards.servers[1].start()
    assert db.rows(call("mine_itemsets")) == plain_rows(shards, "mine_itemsets")


@each_function
@pytest.mark.parametrize("signal", ["cancel", "terminate"])
def test_shards_work_together_and_stop_with_the_call(shards, function, signal):
    db = shards.database.connect()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(error_of, db, call(function, SLOW))
        wait_for_sleepers(shards, COUNT)
        shards.db.run(f"SELECT pg_{signal}_backend({db.pid})")
        error = running.result()
    wait_for_sleepers(shards, 0)
    if signal == "cancel":
        assert error.sqlstate == "57014"
        assert db.rows(call(function)) == plain_rows(shards, function)


def test_a_shards_own_timeout(shards):
    shards.define("hasty", [shards.address(0), shards.address(1, "-c statement_timeout=1s")])
    error = error_of(shards.db, call("patternMatch", SLOW, "hasty"))
    assert (error.sqlstate, error.message_primary[:8]) == ("57014", "shard 1 ")
    wait_for_sleepers(shards, 0)


def test_a_call_leaves_no_idle_timeout_behind(shards):
    db = shards.database.connect()
    db.run(
        """CREATE FUNCTION idle_timeouts() RETURNS SETOF text LANGUAGE plproxy AS $$
           CLUSTER 'shards'; RUN ON ALL; SELECT current_setting('idle_session_timeout'); $$"""
    )
    for table in ("TABLE pairs", "TABLE absent"):
        db.sqlstate(call("mine_itemsets", table))
        assert db.rows("SELECT * FROM idle_timeouts()") == [("0",)] * COUNT


def test_unknown_names_and_unready_shards(shards):
    assert shards.db.sqlstate(call("patternMatch", name="absent")) == "42704"
    assert shards.db.sqlstate("SELECT cluster_patternMatch(NULL, 'pairs', '{1}')") == "22004"
    shards.on_shard(1, "CREATE DATABASE bare")
    shards.define("bare", [shards.address(0), shards.address(1) + " dbname=bare"])
    error = error_of(shards.db, call("patternMatch", name="bare"))
    assert (error.sqlstate, error.message_primary[:8]) == ("42883", "shard 1 ")


@each_function
def test_partitions_on_one_database_are_one_shard(shards, function):
    name = f"doubled_{function.lower()}"
    shards.define(name, [shards.address(shard) for shard in (0, 0, 1, 2, 1, 3, 3)])
    assert shards.db.rows(call(function, name=name)) == plain_rows(shards, function)


def test_two_calls_in_one_select_list(shards):
    match = "cluster_patternMatch('shards', 'pairs', '{1}')"
    rows = shards.db.rows(f"SELECT {match}, {match}")
    assert len(rows) == 20
    assert all(left == right for left, right in rows)


def test_shards_that_functions_define(shards):
    addresses = ", ".join(f"($${shards.address(shard)}$$)" for shard in range(COUNT))
    setup = f"""{SETUP}; CREATE SCHEMA plproxy;
        CREATE FUNCTION plproxy.get_cluster_version(text) RETURNS int RETURN 1;
        CREATE FUNCTION plproxy.get_cluster_config(text) RETURNS TABLE (key text, val text)
        LANGUAGE sql AS $$VALUES ('connection_lifetime', '60')$$;
        CREATE FUNCTION plproxy.get_cluster_partitions(text) RETURNS SETOF text
        LANGUAGE sql AS $body$VALUES {addresses}$body$"""
    with Database("by_functions", setup=setup) as database:
        assert database.connect().rows(call("knn_join")) == plain_rows(shards, "knn_join")


def test_a_caller_has_the_mapped_users_rights_and_no_others(shards):
    shards.on_shards(
        """CREATE ROLE reader LOGIN; GRANT SELECT ON pairs TO reader;
           CREATE TABLE secret AS TABLE pairs; ALTER TABLE pairs ENABLE ROW LEVEL SECURITY;
           CREATE POLICY low ON pairs USING (key < 10)"""
    )
    shards.define("limited", [shards.address(shard) for shard in range(COUNT)], user="reader")
    shards.db.run(
        """CREATE ROLE analysts; CREATE ROLE analyst LOGIN IN ROLE analysts;
           GRANT USAGE ON FOREIGN SERVER limited TO analysts"""
    )
    try:
        db = shards.database.connect(user="analyst")
        for function in CALLS:
            visible = plain_rows(shards, function, "SELECT * FROM pairs WHERE key < 10")
            assert db.rows(call(function, name="limited")) == visible
            assert db.sqlstate(call(function, "TABLE secret", "limited")) == "42501"
            assert db.sqlstate(call(function)) == "42501"
        assert db.sqlstate("SELECT cluster_knn_join('limited', 'pairs', 'pairs')") == "42501"
        shards.db.run("REVOKE analysts FROM analyst")
        assert db.sqlstate(call("patternMatch", name="limited")) == "42501"
        shards.db.run("GRANT analysts TO analyst; DROP USER MAPPING FOR PUBLIC SERVER limited")
        assert db.sqlstate(call("patternMatch", name="limited")) == "42704"
    finally:
        shards.db.run("DROP OWNED BY analysts; DROP ROLE analyst, analysts")


# Puts a failing or useless twin of each built-in function, operator and common type in front.
DECOYS = """
CREATE SCHEMA decoys;
DO $do$ DECLARE statement text; BEGIN
  CREATE FUNCTION decoys.fail(text, text) RETURNS boolean LANGUAGE plpgsql
  AS 'BEGIN RAISE ''a decoy ran''; END';
  FOR statement IN
    SELECT format('CREATE FUNCTION decoys.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L',
                  proname, oidvectortypes(proargtypes), 'BEGIN RAISE ''a decoy ran''; END')
    FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND proname ~
      '^(array_agg|string_agg|count|min|unnest|format|concat|.*config|.*setting|.*_to_.*)$'
      AND oidvectortypes(proargtypes) !~ '"any"|internal|cstring|trigger'
    UNION ALL SELECT format('CREATE OPERATOR decoys.%s (function = decoys.fail, leftarg = text,
                             rightarg = text)', unnest('{=,<>,||}'::text[]))
    UNION ALL SELECT format('CREATE TYPE decoys.%s AS ()', unnest('{text,oid,float8}'::text[]))
  LOOP EXECUTE statement; END LOOP;
END $do$
"""


def test_any_schema_and_any_search_path(shards):
    addresses = []
    for shard in range(COUNT):
        shards.on_shard(shard, "CREATE DATABASE odd")
        with shards.servers[shard].connect(dbname="odd") as connection:
            connection.execute(
                f"""CREATE SCHEMA "a {shard}'%"; CREATE EXTENSION pg_patterns SCHEMA "a {shard}'%";
                    CREATE SCHEMA data; CREATE TABLE data.pairs AS
                    SELECT i, i % 3 FROM generate_series({shard}, 19, 4) i; {DECOYS};
                    ALTER DATABASE odd SET search_path = decoys, data, pg_catalog"""
            )
        addresses.append(shards.address(shard) + " dbname=odd")
    setup = f"""CREATE SCHEMA "B b"; CREATE SCHEMA c; CREATE EXTENSION pg_patterns;
                CREATE EXTENSION pg_patterns_cluster SCHEMA "B b" CASCADE;
                ALTER EXTENSION pg_patterns SET SCHEMA c; {DECOYS}"""
    with Database("odd", setup=setup) as database:
        shards.define("shards", addresses, database.connect())
        db = database.connect(options="-c search_path=decoys,pg_catalog")
        for function in CALLS:
            assert db.rows(call(function, schema='"B b"')) == plain_rows(shards, function)
        database.connect().run("DROP EXTENSION pg_patterns_cluster")
        assert db.value("SELECT to_regnamespace('patterns_cluster')") is None


def test_the_manual(shards):
    """Its blocks run in order, each where its first line says, with our sockets for its hosts."""
    page = (Path(__file__).parents[3] / "docs/cluster.md").read_text()
    shards.on_shards("CREATE DATABASE shop")
    blocks = re.findall(r"```pgsql\n(.*?)```", page, re.DOTALL)
    assert blocks
    with Database("manual", setup="SELECT") as database:
        db = database.connect()
        for block in blocks:
            if block.startswith("-- On every shard"):
                for server in shards.servers:
                    with server.connect(dbname="shop") as connection:
                        connection.execute(block)
                continue
            for shard, server in enumerate(shards.servers):
                block = block.replace(f"host=db{shard} ", f"host={server.folder} ")
            assert db.rows(block) or not block.startswith("SELECT")

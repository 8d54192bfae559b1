"""The aggregate table_of. test_fuzz.py compares it with a query on random calls."""

import random
import re

import pytest
from calls import CALLS, digest

LINES = """
    CREATE TABLE sold AS
      SELECT g % 7 AS shop, g / 5 AS receipt, 'item ' || abs(hashint4(g) % 9) AS product
      FROM generate_series(1, 30000) g;
    ANALYZE sold"""
WORKERS = """
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
    SET min_parallel_table_scan_size = 0"""
FLAGS = """
    CREATE TABLE stock AS VALUES (1, true, false, 3), (2, true, true, 0), (3, true, NULL, 0);
    CREATE VIEW flags AS
      SELECT column1 AS id, column2 AS lamp, column3 AS bulb, column4 > 0 AS wire FROM stock"""


def plan_of(db, query):
    return "\n".join(line for (line,) in db.rows(f"EXPLAIN (ANALYZE, COSTS off) {query}"))


@pytest.mark.parametrize("name", CALLS)
def test_every_function_on_whole_tables(tables, name):
    def as_value(found):
        text = found[1].replace("''", "'")
        is_table = tables.rows("SELECT FROM pg_class WHERE relname = %s", text)
        if not is_table and not text.startswith("SELECT"):
            return found[0]
        return f"(SELECT table_of(q) FROM {text if is_table else f'({text})'} q)"

    call = re.sub(r"'((?:[^']|'')*)'", as_value, CALLS[name])
    assert "table_of" in call
    assert tables.outcome(digest(call)) == tables.outcome(digest(CALLS[name]))


@pytest.mark.parametrize("workers", [False, True])
def test_each_group_gets_its_own_rows(db, workers):
    db.run(f"{LINES}; {WORKERS if workers else ''}")
    grouped = """
        SELECT shop, m.* FROM (SELECT shop, table_of(receipt, product) t FROM sold GROUP BY 1) s,
                              mine_itemsets(t, 0.01) m ORDER BY 1, 2"""
    expected = db.rows("""
        SELECT shop, m.* FROM generate_series(0, 6) shop,
          mine_itemsets('SELECT receipt, product FROM sold WHERE shop = $1', 0.01,
                        params => ARRAY[shop::text]) m ORDER BY 1, 2""")
    assert len(expected) > 50
    for settings in ("RESET enable_hashagg", "SET work_mem = 64", "SET enable_hashagg = off"):
        db.run(settings)
        assert db.rows(grouped) == expected


@pytest.mark.parametrize("columns", ["receipt, product", "q"])
@pytest.mark.parametrize("condition", ["true", "-receipt > 0", "-receipt < -5998"])
def test_workers_pack_the_rows(db, columns, condition):
    db.run(f"{LINES}; {WORKERS}")
    rows = f"SELECT receipt, product FROM sold WHERE {condition}"
    query = f"SELECT * FROM mine_itemsets((SELECT table_of({columns}) FROM ({rows}) q), 0.1)"
    assert re.search(r"Workers Launched: [1-9].*Partial Aggregate", plan_of(db, query), re.S)
    assert db.rows(query) == db.rows(f"SELECT * FROM mine_itemsets('{rows}', 0.1)")


def test_partitions_that_are_aggregated_apart(db):
    db.run(f"""{LINES}; {WORKERS}; SET enable_partitionwise_aggregate = on;
        CREATE TABLE parts (LIKE sold) PARTITION BY HASH (shop);
        CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO parts TABLE sold; ANALYZE parts""")
    for key in ("shop", "receipt % 3"):
        query = f"""SELECT k, m.* FROM (SELECT {key} k, table_of(receipt, product) t FROM {{}}
                    GROUP BY 1) s, mine_itemsets(t, 0.1) m ORDER BY 1, 2"""
        assert db.rows(query.format("parts")) == db.rows(query.format("sold"))


def test_filter_distinct_and_order(db):
    db.run(LINES)
    counted = "SELECT itemset[1] FROM count_itemsets('SELECT receipt, product FROM sold', ({}))"
    value = """SELECT table_of(DISTINCT ARRAY[product] ORDER BY ARRAY[product] DESC)
                      FILTER (WHERE product < 'item 3') FROM sold"""
    assert db.rows(counted.format(value)) == [("item 2",), ("item 1",), ("item 0",)]
    for rest in ("ORDER BY 2", "UNION SELECT 0, NULL"):
        db.run("SET enable_hashagg = off")
        assert db.rows(f"SELECT DISTINCT shop, table_of(receipt) FROM sold GROUP BY 1 {rest}")


@pytest.mark.parametrize("columns", ["id, x", "p"])
def test_a_moving_window(db, columns):
    """The first frame is empty."""
    rows = db.rows(f"""
        SELECT w.id, m.id FROM (
          SELECT id, x, table_of({columns}) OVER earlier AS t, table_of(-id, x) OVER earlier
          FROM (SELECT g AS id, g * g % 7 AS x FROM generate_series(1, 6) g) p
          WINDOW earlier AS (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)) w
        LEFT JOIN LATERAL patternMatch(t, ARRAY[x], 1) m ON true ORDER BY 1""")
    assert rows == [(1, None), (2, 1), (3, 1), (4, 3), (5, 2), (6, 3)]


@pytest.mark.parametrize(
    "script",
    [
        "SELECT * FROM mine_itemsets((SELECT table_of(id, lamp, bulb, wire) FROM flags), 0.1)",
        "SELECT * FROM mine_itemsets((SELECT table_of(flags) FROM flags), 0.1)",
        "SELECT * FROM mine_itemsets((SELECT table_of(f.*) FROM (TABLE flags OFFSET 0) f), 0.1)",
        "SELECT (mine_itemsets(table_of(id, lamp, bulb::bool, f.wire), 0.1)).* FROM flags f",
        "SELECT m.* FROM packed, mine_itemsets(t, 0.1) m",
        "SELECT m.* FROM (TABLE windowed LIMIT 1) w, mine_itemsets(t, 0.1) m",
        """WITH w AS MATERIALIZED (SELECT table_of(id, lamp, bulb, wire) t FROM flags)
           SELECT m.* FROM w, mine_itemsets(t, 0.1) m""",
        """CREATE TEMP TABLE held AS SELECT table_of(id, lamp, bulb, wire) OVER () t FROM flags;
           SELECT * FROM mine_itemsets((TABLE held LIMIT 1), 0.1)""",
        """DO $$DECLARE t text := (SELECT table_of(id, lamp, bulb, wire) FROM flags);
           BEGIN CREATE TEMP TABLE found AS SELECT * FROM mine_itemsets(t, 0.1); END$$;
           TABLE found""",
    ],
)
def test_flags_keep_their_names(database, db, script):
    """Also in a connection's first statement, which the library comes too late to see whole."""
    db.run(f"""{FLAGS};
        CREATE VIEW packed AS SELECT table_of(id, lamp, bulb, wire) t FROM flags;
        CREATE VIEW windowed AS SELECT table_of(id, lamp, bulb, wire) OVER () t FROM flags""")
    fresh = database.connect()
    before, _, last = script.rpartition(";")
    fresh.run(before)
    assert fresh.rows(last) == db.rows("SELECT * FROM mine_itemsets('flags', 0.1)")


def test_names_that_are_lost_are_an_error_with_a_hint_that_works(db):
    db.run(f"""{FLAGS};
        CREATE VIEW lost AS SELECT table_of(id, lamp, bulb, wire) t FROM flags;
        CREATE VIEW kept AS SELECT table_of(t) FROM flags t""")
    mined = "SELECT itemset FROM mine_itemsets(%s, 1)"
    (sqlstate, _, hint), _ = db.outcome(mined % f"$${db.value('TABLE lost')}$$")
    assert sqlstate == "42804" and "table_of(t)" in hint
    assert db.rows(mined, db.value("TABLE kept")) == [(["lamp"],)]


def test_features_in_another_order_are_refused(db):
    db.run("CREATE VIEW points AS SELECT 1 AS id, 2 AS x, 3 AS y")
    sides = "(SELECT table_of(id, x, y) FROM points), (SELECT table_of(id, {}) FROM points)"
    assert db.sqlstate(f"SELECT * FROM knn_join({sides.format('y, x')})") == "42804"
    assert db.sqlstate(f"SELECT * FROM knn_join({sides.format('x, y')})") is None


def test_each_column_keeps_its_collation(db):
    db.skip_without_icu()
    db.run("""
        CREATE COLLATION caseless
          (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE words (basket text, item text COLLATE caseless);
        INSERT INTO words VALUES ('a', 'Tea'), ('A', 'tea'), ('a', 'jam')""")
    for columns in ("basket, item", "item, basket"):
        expected = db.rows(f"SELECT * FROM mine_itemsets('SELECT {columns} FROM words', 0.1)")
        for window in ("", "OVER ()"):
            value = f"(SELECT table_of({columns}) {window} FROM words LIMIT 1)"
            assert db.rows(f"SELECT * FROM mine_itemsets({value}, 0.1)") == expected


def test_values_of_every_kind_of_storage(db):
    """Extremes, literals without a type, values out of line, dropped columns and NULL rows."""
    db.run("""
        CREATE TABLE odd (basket bigint, gone int, item text);
        ALTER TABLE odd DROP gone;
        INSERT INTO odd SELECT b, (SELECT string_agg(md5(g::text), '') FROM generate_series(1, n) g)
        FROM unnest('{-9223372036854775808,0,9223372036854775807,NULL,-1}'::bigint[]) b,
             unnest('{0,1,1,3000}'::int[]) n""")
    joined = "FROM generate_series(0, 2) g LEFT JOIN odd ON basket = g"
    for value, query in [
        ("table_of(odd) FROM odd", "odd"),
        (f"table_of(odd) {joined}", f"SELECT odd.* {joined}"),
        ("table_of(basket, 'tea') FROM odd", "SELECT basket, ''tea'' FROM odd"),
        ("table_of(basket, NULL) FROM odd", "SELECT basket, NULL FROM odd"),
        ("table_of(item, basket::text::name) FROM odd", "SELECT item, basket::text::name FROM odd"),
        (
            "table_of(r) FROM (SELECT CASE WHEN g > 1 THEN (g, 'a'::text) END r "
            "FROM generate_series(1, 3) g) s",
            "VALUES (NULL, NULL), (2, ''a''), (3, ''a'')",
        ),
    ]:
        expected = db.outcome(f"SELECT * FROM mine_itemsets('{query}', 0.1)")
        assert db.outcome(f"SELECT * FROM mine_itemsets((SELECT {value}), 0.1)") == expected


def test_calls_that_make_no_table_are_refused(db):
    assert db.sqlstate("SELECT table_of(VARIADIC ARRAY[1, 2])") == "22023"
    mixed = "SELECT table_of(r) FROM (SELECT ROW(1, 2) UNION ALL SELECT ROW('a'::text)) s (r)"
    assert db.sqlstate(mixed) == "42804"


def test_a_value_outlasts_a_commit_but_not_its_connection(database, db):
    db.run(f"""{LINES};
        CREATE TABLE found (n bigint);
        CREATE PROCEDURE twice() LANGUAGE plpgsql AS $$
          DECLARE t text := (SELECT table_of(receipt, product) FROM sold);
          BEGIN
            TRUNCATE sold;
            FOR i IN 1..2 LOOP
              COMMIT;
              INSERT INTO found SELECT count(*) FROM mine_itemsets(t, 0.1);
            END LOOP;
          END$$;
        CREATE TABLE held AS SELECT table_of(receipt, product) FROM sold""")
    mined = "SELECT count(*) FROM mine_itemsets((TABLE held), 0.1)"
    db.run("CALL twice()")
    assert db.rows("TABLE found") == 2 * db.rows(mined) != [(0,), (0,)]
    assert database.connect().sqlstate(mined) == "22023"


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TYPE pair ALTER ATTRIBUTE b TYPE text",
        "ALTER TYPE pair DROP ATTRIBUTE a",
        "DROP TYPE pair",
    ],
)
def test_a_value_whose_type_has_changed_is_refused(db, change):
    db.run("CREATE TYPE pair AS (a int, b int)")
    value = db.value("SELECT table_of(1, ARRAY[(1, 2)::pair])")
    mined = "SELECT itemset FROM mine_itemsets(%s, 1)"
    assert db.rows(mined, value) == [(["(1,2)"],)]
    db.run(change)
    assert db.sqlstate(mined, value) == "22023"


def test_a_damaged_value_is_refused(db, rounds):
    choose = random.Random(28)
    values = [
        db.value(f"SELECT table_of(g / 3, ARRAY[g::numeric]) FROM generate_series(1, {rows}) g")
        for rows in (0, 2, 9000)
    ]
    mined = "SELECT count(*) FROM mine_itemsets(%s, 0.5)"
    assert [db.sqlstate(mined, value) for value in values] == [None] * 3
    for _ in range(600 * rounds):
        value, other = choose.sample(values, 2)
        cut = choose.choice(
            [choose.randrange(1, len(value)), choose.randint(1, 12), len(value) - 1]
        )
        letter = choose.choice("0o#é' ;\\")
        damaged = choose.choice(
            [
                value[:cut],
                value[min(cut, 12) :],
                value[: cut - 1] + letter + value[cut:],
                value[:cut] + letter + value[cut:],
                value[:cut] + other[cut:],
                value + other,
            ]
        )
        assert db.sqlstate(mined, damaged) == (None if damaged in values else "22023")


def test_the_aggregate_spills_like_any_other_and_can_be_cancelled(db):
    db.run("SET work_mem = '1MB'; SET enable_sort = off")
    rows = "(SELECT generate_series(1, {}) g) s"
    query = f"SELECT table_of(g, md5(g::text)) FROM {rows.format(200_000)} GROUP BY g / 1000"
    batches, kb = re.search(r"Batches: (\d+) +Memory Usage: (\d+)", plan_of(db, query)).groups()
    assert int(batches) > 1 and int(kb) < 4000
    endless = f"SELECT table_of(g) FROM {rows.format(10**15)}"
    assert db.sqlstate(f"SET LOCAL statement_timeout = 50; {endless}") == "57014"


def test_the_largest_value(db, stress_only):
    rows = "FROM (SELECT generate_series(1, {}) g) s"
    pairs = f"SELECT table_of(hashint4(g), hashint4(-g)) {rows.format(50_000_000)}"
    assert len(db.rows(f"SELECT * FROM patternMatch(({pairs}), '{{0}}', 3)")) == 3
    assert db.last_run("rows_read") == 50_000_000
    told, _ = db.outcome(f"SELECT table_of(repeat('x', 100000) || g) {rows.format(10**15)}")
    assert told[0] == "54000" and "table" in told[2]


def test_a_view_has_its_owners_rights(db):
    db.run(f"""{LINES};
        CREATE VIEW common AS
          SELECT itemset FROM mine_itemsets((SELECT table_of(receipt, product) FROM sold), 0.1);
        GRANT SELECT ON common TO pg_monitor""")
    expected = db.rows("TABLE common")
    db.run("SET ROLE pg_monitor; SET search_path = ''")
    assert db.rows("TABLE public.common") == expected != []
    assert db.sqlstate("TABLE public.sold") == "42501"


def test_a_cluster_takes_it_for_the_queries_alone(shards):
    shards.load("dots", "x int", "SELECT g, g * g FROM generate_series(1, 20) g")
    value = "(SELECT table_of(dots) FROM dots)"
    assert len(shards.same("knn_join", f"'dots', {value}, 2")) == 40
    for call in (
        f"knn_join('c', {value}, 'dots')",
        f"patternMatch('c', {value}, '{{1}}')",
        f"mine_itemsets('c', {value}, 1)",
        f"mine_episodes('c', {value}, 1)",
    ):
        assert shards.db.sqlstate(f"SELECT * FROM cluster_{call}") == "0A000"

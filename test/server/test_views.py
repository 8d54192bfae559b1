"""A view over a constant table expression is bound to its tables when it is created."""

import subprocess

import pytest
from connections import Database

SCHEMAS = """
    CREATE SCHEMA live; CREATE SCHEMA trial;
    CREATE TABLE live.sold AS SELECT 1 AS receipt, 'live' AS product, current_date AS day;
    CREATE TABLE trial.sold AS SELECT 1 AS receipt, 'trial' AS product, current_date AS day;
    CREATE VIEW live.lines AS SELECT receipt, product FROM live.sold;
    CREATE VIEW trial.lines AS SELECT receipt, product FROM trial.sold;
    CREATE FUNCTION live.same(text) RETURNS text IMMUTABLE RETURN $1;
    CREATE FUNCTION trial.same(text) RETURNS text IMMUTABLE RETURN 'trial';
    SET search_path = live, public"""
TEXTS = [
    "'lines'",
    "'TABLE ' || 'lines'",
    "'SELECT receipt, same(product) FROM ONLY sold WHERE product LIKE ''%e'' -- 100%'",
    "'SELECT live.sold.receipt, l.product FROM sold JOIN lines l USING (receipt)'",
    "'WITH sold AS (SELECT 7 AS n) SELECT n, product FROM sold, live.sold AS real'",
    "'SELECT receipt, product FROM sold WHERE day >= ''yesterday'' AND day < date ''3000-01-02'''",
    "'SELECT $2::int, product FROM sold WHERE product = $3', params => '{x,1,live}'",
    "'SELECT 1, max(product) FROM (SELECT product FROM sold UNION ALL SELECT ''a'') s'",
]


@pytest.fixture
def shop(db):
    db.run(SCHEMAS)
    return db


def mining(text):
    return f"SELECT itemset FROM mine_itemsets(min_support => 1, table_expr => {text})"


@pytest.mark.parametrize("kind", ["VIEW", "MATERIALIZED VIEW"])
@pytest.mark.parametrize("text", TEXTS)
def test_it_reads_the_same_tables_whatever_happens(shop, kind, text):
    shop.run(f"CREATE {kind} public.sets AS {mining(text)}")
    for change in [
        "SET search_path = trial, public",
        "SET search_path = ''; SET DateStyle = 'SQL, DMY'",
        "CREATE TEMP TABLE sold (); CREATE TEMP TABLE lines (); SET search_path = live",
        "ALTER TABLE live.sold RENAME TO old; CREATE TABLE live.sold (LIKE live.old)",
        'ALTER SCHEMA live RENAME TO "Live 100%"' if "same" not in text else "",
    ]:
        shop.run(change)
        if kind != "VIEW":
            shop.run("REFRESH MATERIALIZED VIEW public.sets")
        assert shop.rows("TABLE public.sets") == [(["live"],)], change


def test_its_tables_are_dropped_only_with_it(shop):
    shop.run(f"CREATE VIEW sets AS {mining(TEXTS[0])}")
    assert shop.sqlstate("DROP VIEW lines") == "2BP01"
    shop.run(f"CREATE OR REPLACE VIEW sets AS {mining(TEXTS[2])}; DROP VIEW lines")
    shop.run("DROP TABLE sold CASCADE")
    assert shop.sqlstate("TABLE sets") == "42P01"


def test_a_time_such_as_now_goes_on_moving(shop):
    text = "$$SELECT 1, timestamptz 'now' FROM sold$$"
    shop.run(f"CREATE VIEW sets AS {mining(text)}")
    assert shop.sqlstate("DROP VIEW lines; DROP TABLE sold") == "2BP01"
    assert shop.rows("TABLE sets") != shop.rows("TABLE sets")


def test_a_view_inside_create_schema(shop):
    shop.run(f"""CREATE SCHEMA new CREATE TABLE lines (receipt int, product text)
                                   CREATE VIEW sets AS {mining(TEXTS[0])};
                 INSERT INTO new.lines VALUES (1, 'new')""")
    assert shop.rows("TABLE new.sets") == [(["new"],)]


def test_every_table_expression_of_a_call_and_every_place_of_a_call(shop):
    shop.run("""
        CREATE TABLE sets AS SELECT ARRAY['live'];
        CREATE VIEW counts AS
          WITH lines AS (SELECT count FROM count_itemsets('lines', 'sets'))
          SELECT count, (SELECT max(size) FROM mine_itemsets('live.lines', 1)) FROM lines;
        SET search_path = trial""")
    assert shop.rows("TABLE live.counts") == [(1, 1)]
    assert shop.sqlstate("DROP TABLE live.sets") == "2BP01"


@pytest.mark.parametrize(
    ("text", "later"),
    [
        ("'coming'", "CREATE TABLE coming AS SELECT 1, 'later' b"),
        ("'own'", "DROP TABLE own; CREATE TEMP TABLE own AS SELECT 1, 'later' b"),
        ("concat('lines')", "DROP VIEW lines; CREATE TABLE lines AS SELECT 1, 'later' b"),
    ],
)
def test_text_that_cannot_be_bound_is_looked_up_by_each_call(shop, text, later):
    shop.run(f"CREATE TEMP TABLE own (a int, b text); CREATE VIEW sets AS {mining(text)}; {later}")
    assert shop.rows("TABLE sets") == [(["later"],)]


@pytest.mark.parametrize(
    ("text", "sqlstate"),
    [("'DELETE FROM sold'", "22023"), ("'SELEC 1'", "42601"), ("NULL", "22004"), ("'#'", "22023")],
)
def test_faulty_text_fails_when_it_is_read(shop, text, sqlstate):
    shop.run(f"CREATE VIEW sets AS {mining(text)}")
    assert shop.sqlstate("TABLE sets") == sqlstate


def test_a_temporary_view_is_bound_to_a_temporary_table(shop):
    shop.run(f"CREATE TEMP TABLE own AS TABLE lines; CREATE TEMP VIEW sets AS {mining('$$own$$')}")
    assert shop.rows("TABLE sets") == [(["live"],)]
    assert shop.sqlstate("DROP TABLE own") == "2BP01"


def test_a_bound_view_keeps_its_estimate_and_the_cache(tables):
    tables.run(
        "CREATE VIEW every AS SELECT * FROM patternMatch('SELECT id, label FROM vectors', '{1}')"
    )
    assert tables.value("EXPLAIN (FORMAT json) TABLE every")[0]["Plan"]["Plan Rows"] == 3000
    assert tables.rows("TABLE every") == tables.rows("TABLE every")
    assert tables.last_run("cached")


def test_a_chain_of_materialized_views_restores_in_one_transaction(database, shop):
    """Each is named so that it sorts before the one that it mines."""
    shop.run(f"""
        CREATE MATERIALIZED VIEW c AS {mining(TEXTS[2])};
        CREATE MATERIALIZED VIEW b AS {mining("'c'")};
        CREATE VIEW between_them AS {mining("'WITH w AS (TABLE b) TABLE w'")};
        CREATE MATERIALIZED VIEW a AS {mining("'between_them'")}""")
    dump = subprocess.check_output(["pg_dump", "-Fc", database.name])
    with Database("restored", setup="") as restored:
        subprocess.run(["pg_restore", "-1", "-d", restored.name], input=dump, check=True)
        copy = restored.connect()
        assert copy.rows("TABLE live.a") == [(["live"],)]
        assert copy.sqlstate("DROP MATERIALIZED VIEW live.c") == "2BP01"

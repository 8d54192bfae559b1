"""A name in a table expression that may not mean what it seems to, or means nothing."""

import re

import psycopg
import pytest


@pytest.fixture
def named(db):
    db.run("""
        CREATE TABLE t AS SELECT 1 AS a, 1 AS b;
        CREATE VIEW mined AS SELECT * FROM mine_itemsets('t', 1);
        CREATE VIEW above AS WITH t AS (SELECT 1) TABLE mined;
        CREATE VIEW shadowed AS WITH t AS (SELECT 1, 2) SELECT * FROM mine_itemsets('t', 1);
        CREATE FUNCTION inlined() RETURNS SETOF bigint STABLE LANGUAGE sql
          AS $$SELECT count FROM mine_itemsets('t', 1)$$;
        CREATE FUNCTION atomic() RETURNS SETOF bigint STABLE
          BEGIN ATOMIC SELECT count FROM mine_itemsets('t', 1); END;
        CREATE FUNCTION shadowing() RETURNS SETOF bigint STABLE LANGUAGE sql
          AS $$WITH t AS (SELECT 1, 2) SELECT count FROM mine_itemsets('t', 1)$$""")
    return db


def error_of(db, statement):
    with pytest.raises(psycopg.Error) as raised:
        db.run(statement)
    return raised.value.sqlstate, raised.value.diag.message_hint or ""


def test_a_table_that_an_outer_with_query_shadows_is_refused(named):
    for rest in [
        "SELECT * FROM mine_rules('t', 1)",
        "SELECT mine_itemsets(format('TABLE %I', 't'), 1)",
        "SELECT (SELECT count(*) FROM mine_itemsets('TABLE t', 1))",
        ", u AS (SELECT * FROM knn_regress('SELECT a, b, b FROM public.t', 't')) TABLE u",
        "SELECT * FROM mine_itemsets('WITH t AS (TABLE t) TABLE t', 1)",
        "SELECT * FROM inlined(), mined, mine_itemsets('t', 1)",
        "INSERT INTO t SELECT size, count FROM mine_itemsets('t', 1)",
    ]:
        sqlstate, hint = error_of(named, f"WITH t AS (SELECT 1, 2) {rest}")
        assert sqlstate == "22023" and "write public.t." in hint, rest
    for statement in ["TABLE shadowed", "SELECT * FROM shadowing()"]:
        assert named.sqlstate(statement) == "22023"


def test_a_with_query_that_plain_sql_would_not_see_does_no_harm(named):
    for statement in [
        "WITH t AS (SELECT * FROM mine_itemsets('t', 1)) TABLE t",
        "WITH t AS MATERIALIZED (SELECT * FROM mine_itemsets('t', 1)) TABLE t",
        "WITH t AS (SELECT 1, 2) SELECT * FROM mine_itemsets('public.t', 1)",
        "WITH t AS (SELECT 1) SELECT * FROM mine_itemsets('WITH t AS (SELECT 1, 2) TABLE t', 1)",
        "WITH t AS (SELECT 1) TABLE mined",
        "WITH t AS (SELECT 1) SELECT * FROM (TABLE mined OFFSET 0) s",
        "WITH t AS (SELECT 1) SELECT * FROM inlined()",
        "WITH t AS (SELECT 1) SELECT * FROM atomic()",
        "TABLE above",
    ]:
        assert len(named.rows(statement)) == 1, statement
    assert not named.notices


def test_a_hint_names_the_schema_that_has_the_table(named):
    named.run("""CREATE SCHEMA "Far"; CREATE TABLE "Far"."Lines é" AS TABLE t""")
    named.run("SET search_path = ''")
    for table in ["t", '"Lines é"', 'public."Lines é"']:
        call = "SELECT * FROM public.mine_itemsets('SELECT /* é */ * FROM {} WHERE a = $1', 1, "
        call += "params => '{{1}}')"
        sqlstate, hint = error_of(named, call.format(table))
        assert sqlstate == "42P01" and "WITH" not in hint
        assert named.rows(call.format(re.findall("Write (.*) in the table", hint)[0]))


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("DROP TABLE t CASCADE; SELECT mine_itemsets('t', 1)", ["dropped"]),
        ("WITH w AS (SELECT 1, 2) SELECT * FROM mine_itemsets('w', 1)", ["WITH"]),
        ("SELECT * FROM mine_itemsets('SELECT a, product FROM t', 1)", []),
        ("SELECT * FROM t, mine_itemsets('SELECT a, t.product FROM t', 1)", []),
        ("SELECT * FROM mine_itemsets('SELECT a, x.b FROM t', 1)", []),
        ("SELECT * FROM t, mine_itemsets('SELECT 1, b', 1)", ["params"]),
        ("SELECT * FROM t s, mine_itemsets('SELECT 1, s.b', 1)", ["params"]),
        ("DO $$DECLARE n int; BEGIN PERFORM mine_itemsets('SELECT 1, n', 1); END$$", ["params"]),
        (
            """CREATE FUNCTION mine() RETURNS trigger LANGUAGE plpgsql
               AS $$BEGIN PERFORM mine_itemsets('added', 1); END$$;
               CREATE TRIGGER mine AFTER INSERT ON t REFERENCING NEW TABLE added
               EXECUTE FUNCTION mine(); INSERT INTO t VALUES (2, 2)""",
            ["transition"],
        ),
    ],
)
def test_a_hint_fits_its_cause(named, statement, words):
    _, hint = error_of(named, statement)
    assert [word for word in ("dropped", "WITH", "params", "transition") if word in hint] == words


def test_the_hint_for_an_outer_column_works(named):
    _, hint = error_of(named, "SELECT * FROM t s, mine_itemsets('SELECT 1, s.b', 1)")
    params = re.findall(r"params => .*\]", hint)[0]
    assert named.value(f"SELECT itemset FROM t s, mine_itemsets('SELECT 1, $1', 1, {params})") == [
        "1"
    ]

"""A user's function runs under the user's settings, and no more often than in a plain query."""

import pytest
from indexes import PATTERN, check_call, create_docs, literal

NOISY = """
    CREATE FUNCTION noisy(n int) RETURNS int {} LANGUAGE plpgsql AS $$
    BEGIN
      RAISE NOTICE '% % %', current_setting('enable_sort'), current_setting('parallel_tuple_cost'),
        current_setting('cursor_tuple_fraction');
      RETURN 6 / n;
    END $$"""
USERS_SETTINGS = "on 0.1 0.1"


def runs(db, statement, sqlstate=None):
    """How often noisy() ran."""
    db.notices.clear()
    assert db.sqlstate(statement) == sqlstate
    assert {message for _, message in db.notices} <= {USERS_SETTINGS}
    return len(db.notices)


@pytest.fixture(params=["STABLE", "IMMUTABLE"])
def noisy(db, request):
    db.run(NOISY.format(request.param))
    db.run("CREATE TABLE t AS SELECT g AS id, g AS x FROM generate_series(1, 9) g; ANALYZE t")
    return db


@pytest.mark.parametrize(
    "setup",
    ["RESET ALL", "SET pg_patterns.cache_size = 0", "SET plan_cache_mode = force_custom_plan"],
)
def test_how_often_an_expression_runs(noisy, setup):
    noisy.run(f"""{setup};
        CREATE FUNCTION wrapped() RETURNS int STABLE RETURN noisy(1);
        CREATE FUNCTION below(x int) RETURNS bool STABLE RETURN x < noisy(1);
        CREATE FUNCTION plus(x int, y int DEFAULT noisy(1)) RETURNS int STABLE RETURN x + y;
        CREATE VIEW shown AS SELECT id, x FROM t WHERE id = noisy(2)""")
    for query in [
        "SELECT 1, noisy(1)",
        "SELECT 1, wrapped()",
        "VALUES (noisy(1), noisy(2) + length(current_user))",
        "SELECT id, x FROM t WHERE noisy(1) > 0",
        "SELECT id, x FROM t WHERE id = (SELECT noisy(2))",
        "SELECT id, x FROM t WHERE id = noisy(2) LIMIT 5",
        "SELECT id, CASE WHEN id < 0 THEN noisy(1) ELSE x END FROM t",
        "SELECT id, coalesce(x, noisy(1)) FROM t",
        "SELECT id, plus(x) FROM t WHERE id = 1",
        "SELECT id, below(x)::int FROM t WHERE id = 1",
        "SELECT count(*), coalesce(noisy(1) + 1, 0) FROM t GROUP BY ROLLUP (noisy(1))",
        "TABLE shown",
    ]:
        plain = runs(noisy, query)
        expected = sorted((id, float(x)) for id, x in noisy.rows(query))
        match = f"SELECT * FROM patternMatch('{query}', '{{0}}')"
        for _ in range(2):
            assert runs(noisy, match) <= plain, query
        assert sorted(noisy.rows(match)) == expected
        if not any(word in query for word in ("CASE", "coalesce", "plus", "below")):
            assert runs(noisy, f"SELECT * FROM knn_join('t', '{query}', 1)") <= plain, query


def test_an_argument_runs_once(noisy):
    assert runs(noisy, "SELECT * FROM knn_join('t', left('t', noisy(1)), noisy(2))") == 2


def test_the_value_is_part_of_the_key(db):
    db.run("""CREATE TABLE t AS SELECT g AS id, g AS x FROM generate_series(1, 9) g;
              CREATE FUNCTION own() RETURNS text STABLE LANGUAGE plpgsql
              AS $$BEGIN RETURN current_setting('app.id'); END$$""")
    call = "SELECT id FROM patternMatch('SELECT * FROM t WHERE id::text = own()', '{0}')"
    for id, cached in [(3, False), (3, True), (4, False), (3, True)]:
        db.run(f"SET app.id = {id}")
        assert (db.rows(call), db.last_run("cached")) == ([(id,)], cached)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_error_comes_only_if_the_query_gets_to_it(db, workers):
    db.run(NOISY.format("STABLE PARALLEL SAFE"))
    db.run(f"""CREATE TABLE t AS SELECT g AS id FROM generate_series(1, 900) g;
               SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
               SET max_parallel_workers_per_gather = {workers};
               SET parallel_leader_participation = off""")
    call = "SELECT * FROM patternMatch('SELECT id, noisy(0) FROM t WHERE id < {}', '{{0}}')"
    assert runs(db, call.format(0)) == 1
    assert runs(db, call.format(5), "22012") == 1
    # An expression after the faulty one still has its value.
    rows = "SELECT noisy(0), 0 FROM t WHERE id < 0 UNION ALL SELECT id, noisy(2) FROM t"
    assert db.rows(f"SELECT * FROM patternMatch('{rows}', '{{0}}', 1)") == [(1, 3)]


@pytest.mark.parametrize(
    "call",
    [
        "patternMatch('SELECT 1, nested($1::int)', '{0}', 1, params => ARRAY[(n - 1)::text])",
        "knn_join('VALUES (1, 1)', 'SELECT 1, nested(' || n - 1 || ')', 1)",
        "knn_join('VALUES (1, 1)', 'SELECT 1, 1 WHERE 0 < nested(' || n - 1 || ')')",
    ],
)
def test_an_error_in_nested_calls_is_raised_once(db, call):
    db.run(NOISY.format("STABLE"))
    db.run(f"""CREATE FUNCTION nested(n int) RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN
               IF n = 0 THEN RETURN noisy(n); END IF;
               RETURN (SELECT count(*) FROM {call}); END $$""")
    assert runs(db, "SELECT nested(8)", "22012") == 1


def test_functions_that_the_planner_calls_see_the_users_settings(db):
    create_docs(db, rows=20000)
    db.run(NOISY.format("IMMUTABLE"))
    # The planner folds the first, and tries the operator on the column's commonest values.
    db.run("""CREATE FUNCTION differs(a int, b int) RETURNS bool STABLE STRICT LANGUAGE plpgsql
              AS 'BEGIN RETURN a <> b + noisy(a + 7); END';
              CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int,
                                   FUNCTION = differs, RESTRICT = eqsel)""")
    for where in ["CASE WHEN id > 0 THEN noisy(1) END > 0", "tenant ### 3", "tenant < noisy(1)"]:
        call = f"patternMatch('SELECT id, v FROM docs WHERE {where}', {literal(PATTERN)}, 3)"
        assert runs(db, f"SELECT * FROM {call}") > 0
        assert db.last_run("kernel") == "index"


def test_searches_through_an_index_share_one_value(db):
    create_docs(db, rows=20000)
    db.run(NOISY.format("STABLE"))
    call = """knn_join('SELECT id, v FROM docs WHERE tenant < noisy(1)',
                       'SELECT id, v FROM docs WHERE id < 5', 2)"""
    assert runs(db, f"SELECT * FROM {call}") == 1
    check_call(db, call)


def test_a_function_whose_body_is_one_of_our_symbols_is_not_ours(db):
    db.run("""
        SET check_function_bodies = off;
        CREATE FUNCTION lookalike(int, int, int) RETURNS int LANGUAGE sql AS 'pgp_count_itemsets';
        CREATE VIEW over_lookalike AS SELECT lookalike(1, 2, 3)""")
    assert "lookalike(1, 2, 3)" in db.value("SELECT pg_get_viewdef('over_lookalike')")


def test_an_aggregate_whose_body_is_one_of_our_symbols_is_not_table_of(db):
    db.run("""
        SET check_function_bodies = off;
        CREATE FUNCTION lookalike(int) RETURNS int STRICT LANGUAGE sql AS 'pgp_table_of_add';
        CREATE AGGREGATE unlike(*) (SFUNC = lookalike, STYPE = int, INITCOND = 7)""")
    assert db.rows("SELECT unlike(*), table_of(1) IS NULL WHERE false") == [(7, False)]

"""The SQL in control/ and the planner's row estimates follow the functions' declarations."""

import textwrap

import pytest

# Each C function of a schema that takes a table expression.
DEFINITIONS = """
    SELECT proname, replace(pg_get_functiondef(oid), %s || '.', '') FROM pg_proc
    WHERE pronamespace = %s::regnamespace AND proretset AND pronargs > 0 AND probin IS NOT NULL"""


def wrapped(text):
    """Breaks lines after commas only."""
    unbroken = ", ".join(part.replace(" ", "\0") for part in text.split(", "))
    lines = textwrap.fill(unbroken, 100, subsequent_indent="  ", break_long_words=False)
    return lines.replace("\0", " ")


def sql_of(name, arguments, columns, symbol, attributes):
    """The statements for a line of pgp_declarations, as control/install has them."""
    arguments = arguments.replace("double precision", "float8").replace(" integer", " int")
    types = ", ".join(argument.split()[1] for argument in arguments.split(", "))
    body = f"AS 'MODULE_PATHNAME', '{symbol}' LANGUAGE c"
    lines = [
        wrapped(f"CREATE FUNCTION {name}({arguments})"),
        wrapped(f"RETURNS TABLE ({columns})"),
        body + (" " if len(body + attributes) < 99 else "\n") + attributes + ";",
        wrapped(f"COMMENT ON FUNCTION {name}({types})"),
        "IS 'what it returns';",
    ]
    return "\n".join(lines)


def declared_sql(db):
    db.run("""CREATE FUNCTION pg_temp.declarations() RETURNS text
              AS '$libdir/pg_patterns', 'pgp_declarations' LANGUAGE c""")
    lines = [line.split("|") for line in db.value("SELECT pg_temp.declarations()").splitlines()]
    return {fields[0].lower(): sql_of(*fields) for fields in lines if fields[0]}


def definitions(db, schema):
    return dict(db.rows(DEFINITIONS, schema, schema))


@pytest.fixture
def with_shards(db):
    if not db.rows("SELECT FROM pg_available_extensions WHERE name = 'plproxy'"):
        pytest.skip("needs plproxy")
    db.run("CREATE EXTENSION pg_patterns_cluster CASCADE")


@pytest.mark.parametrize("extension", ["pg_patterns", "pg_patterns_cluster"])
def test_the_installed_functions_are_the_declared_ones(db, request, extension):
    is_sharded = extension == "pg_patterns_cluster"
    if is_sharded:
        request.getfixturevalue("with_shards")
    statements = {
        name: sql
        for name, sql in declared_sql(db).items()
        if is_sharded or not name.startswith("cluster_")
    }
    installed = definitions(db, "public")
    db.run("CREATE SCHEMA declared; SET search_path = declared, public")
    db.run("".join(statements.values()).replace("MODULE_PATHNAME", "$libdir/pg_patterns"))
    declared = definitions(db, "declared")
    assert installed.keys() <= declared.keys(), "a function has no declaration"
    outdated = [sql for name, sql in statements.items() if installed.get(name) != declared[name]]
    if outdated:
        advice = "Put this into control/install, and into the newest script in control/upgrade:"
        pytest.fail("\n\n".join([advice, *outdated]), pytrace=False)


SHOP = """
    CREATE TABLE points AS SELECT g AS id, g / 7.0 AS x FROM generate_series(1, 700) g;
    CREATE TABLE queries AS TABLE points LIMIT 30;
    CREATE TABLE lines AS SELECT g % 400 AS basket, g % 7 AS item FROM generate_series(1, 2800) g;
    CREATE TABLE rules AS SELECT ARRAY[g] AS items, 0 AS item FROM generate_series(1, 6) g;
    CREATE VIEW scored AS SELECT *, 1 AS score FROM rules;
    CREATE VIEW sets AS SELECT items FROM rules;
    ANALYZE points, queries, lines, rules"""
UNKNOWN = 1000
ESTIMATES = {
    "patternMatch('points', '{0}', 7)": 7,
    "patternMatch_as(NULL::text, 'points', '{0}', k => 3 + 4)": 7,
    "patternMatch('points', '{0}', 5000)": 700,
    "patternMatch('points', '{0}')": 700,
    "patternMatch('points', '{0}', max_distance => 1)": UNKNOWN,
    "patternMatch('points', '{0}', (SELECT 3))": UNKNOWN,
    "knn_join('points', 'queries')": 30 * 5,
    "knn_join_as(0, 'points', 'queries', 5000)": 30 * 700,
    "knn_join('points', 'missing')": UNKNOWN,
    "knn_classify('points', 'queries')": 30,
    "knn_regress_as(0, 'points', 'queries', 9)": 30,
    "kmeans_clusters('points', 3)": 700,
    "kmeans_centres('points', 3)": 3,
    "dbscan_clusters_as(0, 'points', 1)": 700,
    "hdbscan_clusters('points')": 700,
    "knn_outliers('points')": 700,
    "knn_outliers('points', query_expr => 'queries')": 30,
    "mine_itemsets('lines', 0.1)": UNKNOWN,
    "mine_itemsets('lines', top_k => 12)": 12,
    "mine_episodes('lines', top_k => 12)": 12,
    "mine_sequences('lines', top_k => 12)": 12,
    "mine_top_rules('lines', NULL)": 20,
    "count_itemsets('lines', 'sets')": 6,
    "count_itemsets('lines', 'TABLE sets LIMIT $1', '{2}')": 2,
    "count_episodes('lines', 'sets')": 6,
    "count_rules('lines', 'rules')": 6,
    "count_episode_rules('lines', 'rules')": 6,
    "count_sequences('lines', 'SELECT items, items FROM rules')": 6,
    "series_anomalies('points', 4, 7, per_series => false)": 7,
    "series_anomalies('points', 4, 7)": 7,
    "series_anomalies('SELECT id, ARRAY[x] FROM queries', 4, 7)": 30 * 7,
    "series_motifs('SELECT *, 1 FROM lines', 4)": 400 * 3 * 2,
    "funnel('SELECT *, 1 FROM lines', '{a,b}')": 400,
    "sequence_occurrences('SELECT *, 1 FROM lines', '{a}', '{1}')": 400,
    "recommend('scored', 'lines')": 400 * 5,
    "recommend('scored', 'SELECT * FROM lines; ', 2)": 400 * 2,
    "recommend('scored', 'TABLE lines -- all', NULL)": 400 * 5,
    "recommend('scored', 'SELECT g, ARRAY[g] FROM generate_series(1, 900) g', 3)": 900 * 3,
    "recommend('scored', 'SELECT g, true, g > 1 FROM generate_series(1, 900) g', 3)": 900 * 3,
    "recommend('scored', 'SELECT FROM queries', 1)": 30,
    "match_series('points', '{1,2}', 4)": 4,
    "match_series('points', '{1,2}', exclusion => 0)": 700,
    "match_series('points', '{1,2,3,4}')": 700 / 2,
    "series_profile('points', 4, other_expr => 'queries')": 700,
    "series_profile('SELECT id, ARRAY[x] FROM queries', 4)": 30 * 1000,
}


def estimates(db, calls):
    explain = "EXPLAIN (FORMAT json) SELECT * FROM "
    return {call: db.value(explain + call)[0]["Plan"]["Plan Rows"] for call in calls}


def test_row_estimates(db):
    db.run(SHOP)
    assert estimates(db, ESTIMATES) == ESTIMATES


@pytest.mark.usefixtures("with_shards")
def test_the_coordinator_plans_only_its_own_table_expressions(db):
    db.run(SHOP)
    expected = {
        "cluster_patternMatch('c', 'points', '{0}', 5000)": 5000,
        "cluster_patternMatch('c', 'points', '{0}')": UNKNOWN,
        "cluster_knn_join('c', 'points', 'queries', 3)": 30 * 3,
        "cluster_mine_itemsets('c', 'lines', top_k => 12)": 12,
        "cluster_mine_episodes('c', 'lines', top_k => 12)": 12,
    }
    assert estimates(db, expected) == expected
    call = "EXPLAIN WITH {} AS (SELECT) SELECT * FROM cluster_knn_join('c', 'points', 'queries')"
    assert db.sqlstate(call.format("queries")) == "22023"
    assert db.sqlstate(call.format("points")) is None


def test_a_with_query_may_shadow_no_table_expression(db):
    db.run("CREATE TABLE shadowed (); CREATE TABLE plain ()")
    functions = db.rows("""
        SELECT proname, proargnames[:pronargs], pronargs - pronargdefaults FROM pg_proc
        WHERE pronamespace = 'public'::regnamespace AND proname NOT LIKE 'pg\\_patterns\\_%'""")
    states = {}
    for function, names, required in functions:
        for shadowed in (name for name in names or [] if name.endswith("_expr")):
            values = {n: "'plain'" if n.endswith("_expr") else "NULL" for n in names[:required]}
            values |= {shadowed: "'shadowed'"} | ({"id_type": "0"} if "id_type" in values else {})
            call = f"{function}({', '.join(f'{n} => {value}' for n, value in values.items())})"
            states[call] = db.sqlstate(f"EXPLAIN WITH shadowed AS (SELECT) SELECT * FROM {call}")
    assert len(states) > 30
    assert states == dict.fromkeys(states, "22023")

"""cluster_patternMatch and cluster_knn_join against the plain functions on the union."""

import pytest
from shards import LAYOUTS

POINTS = "'SELECT key, v FROM points'"
METRICS = [
    "l2",
    "L1",
    "chebyshev",
    "cosine",
    "correlation",
    "inner_product",
    "kl",
    "jensen_shannon",
    "kl_skip_zeros",
]


def load_points(shards, layout="even"):
    """Small whole numbers, so that many distances tie."""
    features = ", ".join(["floor(random() * 4)"] * 3)
    query = f"SELECT i, ARRAY[{features}] FROM generate_series(1, 300) i"
    shards.load("points", "v real[]", query, layout)


@pytest.fixture(scope="module")
def points(shards):
    load_points(shards)
    return shards


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_metric(shards, layout):
    load_points(shards, layout)
    for metric in METRICS:
        for goal in (
            "k => 7",
            "k => 1000",
            "max_distance => 1",
            "k => 9, max_distance => 1",
            "NULL",
        ):
            options = f"{goal}, metric => '{metric}'"
            assert shards.same("patternMatch", f"{POINTS}, '{{1,0.1,2}}', {options}")
        for goal in ("NULL", "k => 2, exclude_self => true", "max_distance => 0.5"):
            queries = "'SELECT key, v FROM points WHERE key % 23 = 1 ORDER BY -key'"
            assert shards.same("knn_join", f"{POINTS}, {queries}, {goal}, metric => '{metric}'")


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_bits_of_every_type(shards, metric):
    """The bytes include a quote and a backslash, which the queries' text must carry."""
    query = """SELECT i, (i * 37)::bit(5), nullif(i % 40, 3) % 3 = 0, ARRAY[i % 7 = 0, i % 2 = 0],
                      ('{\\\\x222222,\\\\x5c0027,\\\\xff7b2c}'::bytea[])[1 + i % 3], B''::varbit
               FROM generate_series(1, 300) i"""
    shards.load("hashes", "a bit(5), b bool, c bool[], d bytea, e varbit", query, "even")
    queries = "'SELECT * FROM hashes WHERE key % 20 = 1 OR key < 5'"
    for goal in ("k => 7", "max_distance => 0.8", "k => 2, exclude_self => true"):
        assert shards.same("knn_join", f"'hashes', {queries}, {goal}, metric => '{metric}'")
    assert shards.same("patternMatch", f"'hashes', bit_pattern(X'a5222222'), 9, '{metric}'")


def test_nothing_to_match(points):
    none = "'SELECT key, v FROM points WHERE false'"
    assert points.same("patternMatch", f"{none}, '{{1,2,3}}'") == []
    assert points.same("patternMatch", f"{POINTS}, NULL") == []
    assert points.same("knn_join", f"{none}, 'points'") == []
    assert points.same("knn_join", f"'points', {none}") == []


def test_no_digit_is_lost(points):
    points.define("rounding", [points.address(i, "-c extra_float_digits=-9") for i in range(4)])
    db = points.database.connect(options="-c extra_float_digits=-9")
    table = "'SELECT key, key / 7::float8 FROM points'"
    for function, arguments in (
        ("patternMatch", f"{table}, ARRAY[pi()], smoothing => 0, max_distance => 10 * pi()"),
        ("knn_join", f"{table}, 'SELECT 1, pi()'"),
    ):
        exact = "SELECT id, float8send(distance) FROM "
        expected = db.rows(f"{exact}{function}({arguments})")
        assert db.rows(f"{exact}cluster_{function}('rounding', {arguments})") == expected


@pytest.mark.parametrize("exclude_self", ["true", "false"])
def test_queries_may_share_an_id(points, exclude_self):
    queries = "'SELECT key % 3, v FROM points WHERE key < 9'"
    for goal in ("k => 3", "max_distance => 0"):
        assert points.same(
            "knn_join", f"'points', {queries}, {goal}, exclude_self => {exclude_self}"
        )


@pytest.mark.parametrize(
    "query_expr",
    [
        "points",
        ' public."points" ; -- a; b',
        "VALUES (1, 1, 2, 3);",
        "SELECT 1 -- a; b\n, 1, length(';--'), 2 /* ; */ ; /* ;) */",
        "WITH q AS (SELECT 1 AS nulls, 0.5 AS given, '{1,2}'::int[] AS given) TABLE q",
        "SELECT key, v FROM points WHERE key = ANY($3) OR key = $4",
    ],
)
def test_forms_of_query_expr(points, query_expr):
    params = """params => ARRAY['200', 'unused '' \\', '{1,2}', NULL]"""
    table = "'SELECT key, v FROM points WHERE key < $1'"
    assert points.same("knn_join", f"{table}, $q${query_expr}$q$, {params}")


def test_query_expr_runs_once_as_the_caller_sees_it(points):
    db = points.database.connect()
    db.run(
        """CREATE SCHEMA mine; SET search_path = mine, public; CREATE SEQUENCE runs;
           CREATE DOMAIN level AS int NOT NULL; CREATE DOMAIN levels AS level[];
           CREATE TABLE wanted AS SELECT 1::level AS id, '{1,2,3}'::levels AS v"""
    )
    assert points.same("knn_join", "'points', 'wanted'", db)
    call = "cluster_knn_join('shards', 'points', $$SELECT nextval('runs'), v FROM wanted$$)"
    assert db.rows(f"SELECT DISTINCT query_id FROM {call}") == [(1,)]
    assert db.value("SELECT last_value FROM runs") == 1
    assert db.value("SHOW search_path") == "mine, public"


def test_query_expr_has_the_callers_snapshot(points):
    db = points.database.connect()
    db.run("CREATE TABLE asked AS SELECT * FROM points WHERE key = 1")
    rows = db.rows(
        """WITH added AS (INSERT INTO asked VALUES (2, '{1,1,1}') RETURNING 'asked' AS name)
           SELECT query_id FROM added, cluster_knn_join('shards', 'points', name, 1)"""
    )
    assert rows == [(1,)]


@pytest.mark.parametrize("kind", ["vector", "halfvec"])
def test_queries_of_pgvectors_types(points, kind):
    if not points.db.rows("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("needs pgvector")
    points.db.run("CREATE EXTENSION IF NOT EXISTS vector")
    assert points.same("knn_join", f"'points', $$SELECT 1, '[0.1,1e-5,3]'::{kind}$$")


def test_nominal_features(shards):
    shards.everywhere("CREATE TYPE size AS ENUM ('s', 'm', 'l')")
    shards.load(
        "things",
        "weight numeric, name varchar(20), fragile boolean, size size",
        """SELECT i, nullif(i % 7, 0) / 3.0, (ARRAY['NULL', NULL, '\"""', 'a,\\', ''])[1 + i % 5],
                  i % 3 = 0, (enum_range(NULL::size))[i % 4] FROM generate_series(1, 60) i""",
        "uneven",
    )
    options = "metric => 'mixed_euclidean', missing => 'skip', exclude_self => true"
    assert len(shards.same("knn_join", f"'things', 'things', {options}")) == 300


def test_one_notice_counts_the_rows_left_out(points):
    db = points.database.connect()
    table = "'SELECT key, CASE WHEN key > 10 THEN v END FROM points'"
    queries = "'VALUES (1, 1, 1, 1), (NULL, 1, 1, 1), (2, 1, NULL, 1), (1, NULL, 1, 1)'"
    db.run(f"SELECT * FROM cluster_patternMatch('shards', {table}, '{{1,1,1}}')")
    db.run(f"SELECT * FROM cluster_knn_join('shards', {table}, {queries})")
    assert db.notices == [
        ("NOTICE", "cluster_patternmatch left out 10 rows with a NULL id or feature"),
        ("NOTICE", "cluster_knn_join left out 13 rows with a NULL id or feature"),
    ]


def test_max_results_covers_the_union(points):
    db = points.database.connect()
    arguments = "'points', 'SELECT 1, 0, 0, 0', max_distance => 100"
    db.set(max_results=300)
    assert len(points.same("knn_join", arguments, db)) == 300
    db.set(max_results=299)
    assert db.sqlstate(f"SELECT * FROM cluster_knn_join('shards', {arguments})") == "54000"
    assert len(points.same("knn_join", arguments + ", k => 300", db)) == 300


@pytest.mark.parametrize(
    ("query_expr", "sqlstate"),
    [
        ("NULL", "22004"),
        ("'DELETE FROM points'", "22023"),
        ("'SELECT 1, 2; SELECT 1, 2'", "22023"),
        ("'SELECT * FROM points FOR UPDATE'", "22023"),
        ("'SELECT $1, 1'", "22023"),
        ("'SELECT 1'", "42804"),
        ("'SELECT 1.5, 1'", "42804"),
        ("'SELECT 1, now()'", "42804"),
        ("$$SELECT 7, 1, 2, 'NaN'::real$$", "22000"),
        ("'SELECT 1, 1) AS q, (SELECT 1'", "42601"),
        ("'absent'", "42P01"),
        ("'SELECT key, 1 / (key - 5), 0, 0 FROM points'", "22012"),
    ],
)
def test_bad_queries_get_the_plain_error(points, query_expr, sqlstate):
    plain, ours = points.errors("knn_join", f"'points', {query_expr}")
    assert (ours.sqlstate, ours.message_primary) == (sqlstate, plain.message_primary)

"""Other encodings, collations and kinds of table."""

import pytest
from connections import Database


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_other_server_encodings(encoding):
    with Database("encoded", f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0") as database:
        db = database.connect(client_encoding="LATIN1")
        db.run("CREATE TABLE t AS VALUES (1, 'é', 1), (2, 'ü\"', 2)")
        items = "SELECT itemset FROM mine_itemsets('SELECT 1, column2 FROM t', 1, min_size => 2)"
        assert db.value(items) == ["é", 'ü"']
        votes = "SELECT label, votes ->> 'ü\"' FROM knn_classify('t', 'VALUES (1, 0)', 2)"
        assert db.rows(votes) == [("é", "0.5")]
        assert db.sqlstate("SELECT * FROM patternMatch('t', '{1}', metric => repeat('é', 999))")


@pytest.mark.parametrize(
    ("id_type", "expression"),
    [
        ("text", "md5(g::text)"),
        ("text", 'md5(g::text) COLLATE "en-x-icu"'),
        ("text", "encode(sha256(g::text::bytea), 'base64') COLLATE \"en-x-icu\""),
        # The abbreviated keys of these tie, and only one of the values is out of bytewise order.
        (
            "text",
            "('a long prefix ' || CASE g WHEN 1 THEN 'Z' ELSE 'a' END || g) COLLATE \"en-x-icu\"",
        ),
        ("varchar", '(chr(197 + g % 50) || g)::varchar COLLATE "sv-x-icu"'),
        ("numeric", "(g % 3 - 1) * 1e30 + hashint4(g) + g / 1e6"),
        ("inet", "'10.0.0.0'::inet + g * 7919 % 60013"),
        ("float8", "hashint4(g) + g / 1e5::float8"),
    ],
)
def test_tied_rows_come_in_the_order_of_their_ids(db, id_type, expression):
    if "icu" in expression:
        db.skip_without_icu()
    db.run(f"CREATE TABLE t AS SELECT {expression} AS id, 0 AS x FROM generate_series(1, 9000) g")
    join = f"knn_join_as(NULL::{id_type}, 't', 'SELECT * FROM t LIMIT 1', 9000)"
    assert db.rows(f"SELECT id FROM {join} ORDER BY rank") == db.rows("SELECT id FROM t ORDER BY 1")


def test_a_nondeterministic_collation(db):
    db.skip_without_icu()
    options = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
    db.run(f"CREATE COLLATION any_case ({options})")
    db.run("""
        CREATE TABLE t (who text COLLATE any_case, at int, what text COLLATE any_case);
        INSERT INTO t VALUES ('x', 1, 'b'), ('X', 2, 'A'), ('y', 3, 'B'), ('Y', 4, 'a')""")
    baskets = "'SELECT who, what FROM t'"
    assert db.rows(
        f"SELECT itemset, count FROM mine_itemsets({baskets}, 1, containing => '{{b}}')"
    ) == [
        (["B"], 2),
        (["A", "B"], 2),
    ]
    episodes = "SELECT episode, count FROM mine_episodes('t', min_count => 2, min_size => 2)"
    assert db.rows(episodes) == [(["B", "A"], 2)]
    join = "knn_join('SELECT at, what FROM t', 'SELECT 1, ''a''', 2, 'mixed_euclidean')"
    assert db.rows(f"SELECT id, distance FROM {join}") == [(2, 0), (4, 0)]


def test_a_foreign_table_is_read_each_time(db):
    if db.sqlstate("CREATE EXTENSION file_fdw"):
        pytest.skip("this PostgreSQL has no file_fdw")
    path = db.value("SHOW data_directory") + "/points.csv"
    db.run(f"""
        CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE FOREIGN TABLE points (id int, x real) SERVER files OPTIONS (filename '{path}')""")
    for row in (1, 2):
        db.run(f"COPY (SELECT {row}, 3) TO '{path}'")
        assert db.rows("SELECT * FROM patternMatch('points', '{0}')") == [(row, 3)]


def test_pgvector_columns(db):
    if db.sqlstate("CREATE EXTENSION vector"):
        pytest.skip("this PostgreSQL has no pgvector")
    db.run("""
        CREATE TABLE t AS SELECT g AS id, ARRAY[g % 7, g % 11, g % 13]::vector AS v
        FROM generate_series(1, 500) g""")
    theirs = db.rows("SELECT id, v <+> '[3,4,5]' FROM t ORDER BY 2, 1 LIMIT 20")
    for kind in ("vector", "halfvec"):
        call = f"patternMatch('SELECT id, v::{kind} FROM t', '{{3,4,5}}', 20, 'l1')"
        assert db.rows(f"SELECT * FROM {call}") == theirs

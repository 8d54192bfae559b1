"""The matching functions use an index unasked, and give the answers that they would without."""

import psycopg
import pytest
from indexes import (
    METRICS,
    PATTERN,
    by_reading,
    check_call,
    copies,
    create_docs,
    insertion,
    literal,
    numbers,
    plan_of,
    planner,
)

ROWS = "SELECT id, v FROM docs"


def match(source=ROWS, more="10", pattern=PATTERN):
    return f"patternMatch($q${source}$q$, {literal(pattern)}, {more})"


@pytest.fixture
def docs(db):
    create_docs(db)
    return db


@pytest.mark.parametrize("of_type", ["real[]", "float8[]"])
def test_every_metric(db, of_type):
    create_docs(db, of_type=of_type)
    db.run(
        """UPDATE docs SET v[id % 6 + 1] = 0 WHERE id % 5 = 0;
           INSERT INTO docs VALUES (-1, 0, 0, NULL), (-2, 0, 0, '{1,NULL,1,1,1,1}'),
             (-3, 0, 0, '{0,0,0,0,0,0}'), (-4, 0, 0, '{2,2,2,2,2,2}'), (-5, 0, 0, '{NULL}')"""
    )
    for metric in METRICS:
        rows = check_call(db, match(more=f"25, '{metric}'"))
        assert len(rows) == 25
        assert check_call(db, match(more=f"NULL, '{metric}', '{rows[7][1]}'")) == rows[:8]
    for metric in METRICS[-3:]:
        check_call(db, match(more=f"5, '{metric}', smoothing => 0.5"))
    assert copies(db) == [(3005 + 600,)] * 12


def test_a_tiny_or_empty_table(db):
    create_docs(db, rows=0)
    assert check_call(db, match()) == []
    db.run(insertion(range(4)))
    assert len(check_call(db, match())) == 4


def test_ties_go_to_the_smaller_id(docs):
    docs.run(
        f"""INSERT INTO docs SELECT -(g * 37 % 101), 0, 0, {literal(PATTERN)}
            FROM generate_series(1, 100) g"""
    )
    assert check_call(docs, match(more="3")) == [(-100, 0), (-99, 0), (-98, 0)]
    named = (
        f"patternMatch_as(NULL::text, 'SELECT ''n'' || -id, v FROM docs', {literal(PATTERN)}, 3)"
    )
    assert check_call(docs, named) == [("n1", 0), ("n10", 0), ("n100", 0)]


@pytest.mark.parametrize(
    "source",
    [
        f"{ROWS} WHERE tenant = 7",
        f"{ROWS} WHERE tenant < 3 AND note = 2",
        f"{ROWS} WHERE tenant = (SELECT 4) ORDER BY note",
        "SELECT nullif(id % 4, 0), v FROM docs",
        "shown",
        "WITH some_docs AS (SELECT * FROM docs WHERE note > 1) SELECT id, v FROM some_docs",
        "SELECT d.id, v FROM docs d JOIN tenants t ON t.id = tenant WHERE is_active",
        "SELECT d.id * 2 + copy, v FROM docs d, generate_series(0, 1) copy",
        f"{ROWS} WHERE EXISTS (SELECT FROM tenants t WHERE t.id = tenant AND is_active)",
        f"{ROWS} WHERE tenant = 1 UNION ALL {ROWS} WHERE tenant < 3",
        f"TABLE shown UNION ALL ({ROWS} WHERE note = 1 UNION ALL {ROWS} ORDER BY 1)",
        f"SELECT * FROM (SELECT id, v FROM parts UNION ALL {ROWS}) both_tables",
        "SELECT * FROM (TABLE typed UNION ALL TABLE typed) twice",
        "SELECT id, v FROM parts WHERE note <> 3",
        "SELECT id, v FROM parts WHERE tenant = 2",
        "SELECT id, v[1:6] FROM sliced WHERE note < 5",
        "SELECT id, v FROM typed",
    ],
)
def test_through_any_query(docs, source):
    docs.run(
        """CREATE VIEW shown AS SELECT id, v FROM docs WHERE note <> 1;
           CREATE TABLE tenants AS SELECT id, id % 2 = 0 AS is_active FROM generate_series(0, 9) id;
           CREATE TABLE parts (LIKE docs) PARTITION BY HASH (tenant);
           CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
           CREATE TABLE part1 (v real[], note int, tenant int, id int);
           ALTER TABLE parts ATTACH PARTITION part1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
           CREATE INDEX ON parts USING patterns (v, tenant); INSERT INTO parts TABLE docs;
           CREATE TABLE sliced AS SELECT id, note, v || v AS v FROM docs;
           CREATE INDEX ON sliced USING patterns ((v[1:6])) WHERE note < 5;
           CREATE DOMAIN features AS real[]; CREATE TABLE typed AS SELECT id, v::features FROM docs;
           CREATE INDEX ON typed USING patterns (v); ANALYZE"""
    )
    assert len(check_call(docs, match(source))) == 10


@pytest.mark.parametrize(
    "call",
    [
        match(more="NULL"),
        match(f"{ROWS} ORDER BY id LIMIT 50"),
        match("SELECT DISTINCT ON (note) id, v FROM docs ORDER BY note, id"),
        match(f"{ROWS} EXCEPT {ROWS} WHERE note > 0"),
        match("SELECT rank() OVER (ORDER BY id), v FROM docs"),
        match(f"{ROWS} WHERE random() >= 0"),
        match("SELECT id, v::float8[] FROM docs"),
        match("SELECT id, note, v FROM docs", pattern=[1, *PATTERN]),
        match(f"{ROWS} WHERE id BETWEEN 5 AND 25"),
    ],
)
def test_where_it_is_of_no_use(docs, call):
    docs.run("CREATE INDEX ON docs (id)")
    assert check_call(docs, call, uses_index=False)
    assert not copies(docs)


def test_without_an_order_the_planner_never_takes_it(docs):
    with planner(docs, seqscan="off"):
        for query in ("SELECT count(*) FROM docs", "SELECT * FROM docs WHERE tenant = 1"):
            assert "docs_index" not in plan_of(docs, query)


def test_row_security_and_rights(docs):
    docs.run(
        """ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
           CREATE POLICY own ON docs USING (tenant = current_setting('app.tenant')::int);
           GRANT SELECT ON docs TO pg_monitor; SET ROLE pg_monitor"""
    )
    for tenant in (3, 4):
        docs.run(f"SET app.tenant = {tenant}")
        assert {id % 10 for id, _ in check_call(docs, match())} == {tenant}
    docs.run(
        "RESET ROLE; REVOKE EXECUTE ON FUNCTION pg_patterns_distance(real[], bytea) FROM PUBLIC"
    )
    docs.run("SET ROLE pg_monitor")
    assert len(check_call(docs, match(), uses_index=False)) == 10
    docs.run("SET ROLE pg_signal_backend")
    assert docs.sqlstate(f"SELECT * FROM {match()}") == "42501"
    counts = "SELECT DISTINCT rows FROM pg_patterns_resident() WHERE database = current_database()"
    assert docs.rows(counts) == [(None,)]


@pytest.mark.parametrize(
    ("value", "metric"),
    [
        ("'{1,2}'", "l2"),
        ("'{}'", "l1"),
        ("'{9,9,NaN,9,9,9}'", "cosine"),
        ("'{9,9,9,9,9,-Infinity}'", "l2"),
        ("'{9,9,9,9,9,-1}'", "kl"),
        ("array_fill(9, ARRAY[70000])", "l2"),
    ],
)
def test_a_row_that_is_an_error_still_is_if_it_is_selected(docs, value, metric):
    docs.run(f"INSERT INTO docs VALUES (-1, 3, 9, {value}), (NULL, 4, 0, {value})")
    call = f"SELECT * FROM {match(more=f'5, {metric!r}')}"
    with by_reading(docs), pytest.raises(psycopg.Error) as expected:
        docs.run(call)
    with pytest.raises(type(expected.value)) as raised:
        docs.run(call)
    assert str(raised.value) == str(expected.value)
    for where in ("tenant <> 3", "tenant > 3", "note < 9"):
        check_call(docs, match(f"{ROWS} WHERE {where}", f"5, '{metric}'"))
    docs.run("DELETE FROM docs WHERE id = -1")
    check_call(docs, match(more=f"5, '{metric}'"))


def test_a_pattern_of_another_width_makes_no_copy(docs):
    assert docs.sqlstate(f"SELECT * FROM {match(pattern=[1, 2])}") == "22000"
    assert not copies(docs)


def test_patterns_that_a_copy_cannot_serve(docs):
    check_call(docs, match(more="3, 'inner_product'", pattern=[0] * 6), uses_index=None)
    check_call(docs, match(more="3, 'correlation'", pattern=[2] * 6), uses_index=None)
    check_call(docs, match(more="3", pattern=[1e200] * 6), uses_index=None)
    check_call(docs, match(more="3, 'inner_product'", pattern=[1e30, 0, 0, 0, 0, 0]), None)


def test_it_gives_up_on_far_rows_and_then_prefers_the_cache(db):
    create_docs(db, rows=20000)
    db.run("UPDATE docs SET v[1] = 50 WHERE note = 3")
    db.run("VACUUM ANALYZE docs")
    far = match(f"{ROWS} WHERE note = 3")
    rows = db.rows(f"SELECT * FROM {far}")
    assert db.last_run("kernel").startswith("index, ")
    assert db.last_run("rows_read") == 2857
    assert db.rows(f"SELECT * FROM {far}") == rows
    assert db.last_run("cached AND kernel NOT LIKE '%index%'")
    db.run(f"INSERT INTO docs SELECT -g, 0, 3, {literal(PATTERN)} FROM generate_series(1, 11) g")
    db.run("INSERT INTO docs VALUES (0, 0, 3, '{1,1,1,1,1,1}')")
    assert check_call(db, far)[0] == (-11, 0)
    assert not db.rows("SELECT FROM pg_patterns_resident() WHERE source LIKE '%note = 3'")


def test_kept_plans_follow_the_index(docs):
    query = f"SELECT * FROM {match()}"
    docs.set(cache_size="1kB")
    rows = docs.rows(query)
    for change, uses_index in [
        ("DROP INDEX docs_index", False),
        ("CREATE INDEX ON docs USING patterns (v)", True),
        ("REINDEX TABLE CONCURRENTLY docs", True),
    ]:
        docs.run(change)
        assert docs.rows(query) == rows
        assert (docs.last_run("kernel") == "index") == uses_index
    assert len(copies(docs)) == 1


def test_calls_inside_and_beside_each_other(docs):
    lateral = f"docs d, patternMatch('{ROWS}', d.v, 2) m WHERE d.id < 30 ORDER BY 1, 6"
    assert len(check_call(docs, lateral)) == 58
    inner = match(more="500", pattern=[0] * 6).replace("$q$", "$i$")
    check_call(docs, match(f"{ROWS} WHERE (id IN (SELECT id FROM {inner})) IS TRUE"), None)


QUERIES = "'SELECT id, v FROM docs WHERE id % 1000 < 4'"
LABELLED = "'SELECT id, nullif(note, 2), v FROM docs'"


@pytest.mark.parametrize(
    "call",
    [
        f"knn_join('{ROWS}', {QUERIES}, 4)",
        f"knn_join('{ROWS} WHERE tenant > 4', {QUERIES}, 3, 'cosine', exclude_self => true)",
        f"knn_join('{ROWS}', {QUERIES}, metric => 'l1', max_distance => 0.4)",
        f"knn_join('SELECT id / 2, v FROM docs UNION ALL {ROWS}', {QUERIES}, 2)",
        f"knn_classify({LABELLED}, {QUERIES}, exclude_self => true)",
        f"knn_regress({LABELLED}, {QUERIES}, 3, 'kl', 'distance')",
    ],
)
def test_a_few_queries_read_only_their_neighbours(docs, call):
    docs.run("SET seq_page_cost = 50")
    assert len(check_call(docs, call)) >= 12
    docs.run(f"SELECT * FROM {call}")
    assert docs.last_run("rows_read") < 300


@pytest.mark.parametrize(
    "rows",
    [
        f"{ROWS} UNION ALL SELECT -id, v FROM few",
        f"{ROWS} WHERE note NOT IN (SELECT id FROM few WHERE id < 3)",
        "SELECT docs.id, docs.v FROM docs JOIN few ON few.id = docs.note",
    ],
)
def test_each_query_runs_the_whole_plan_anew(db, rows):
    """The rows of `few` are sorted, hashed or stored on the way."""
    create_docs(db, rows=20000)
    db.run("CREATE TABLE few AS SELECT id, v FROM docs WHERE id < 7; ANALYZE few")
    db.run("SET seq_page_cost = 50")
    assert len(check_call(db, f"knn_join('{rows}', 'few', 3)")) == 18


def test_many_queries_share_passes(db):
    create_docs(db, rows=40000, width=48)
    db.run(f"CREATE TABLE asked AS SELECT g, {numbers(48)} FROM generate_series(1, 70) g")
    db.run("ANALYZE asked")
    db.run("SET seq_page_cost = 50")
    assert len(check_call(db, f"knn_join('{ROWS}', 'asked', 2)")) == 140
    assert copies(db, "hits")[0][0] < 10


@pytest.mark.parametrize(
    "call",
    [
        f"knn_join('{ROWS}', '{ROWS} WHERE id > 5', 1)",
        f"knn_join('{ROWS}', {QUERIES}, scale => 'zscore')",
        f"knn_classify({LABELLED}, {QUERIES}, metric => 'gower')",
        f"knn_classify({LABELLED}, {QUERIES}, 40)",
    ],
)
def test_calls_that_need_all_rows_keep_no_second_copy(docs, call):
    docs.run("INSERT INTO docs VALUES (-1, 0, 0, NULL)")
    assert check_call(docs, call, uses_index=False)
    docs.run(f"SELECT * FROM {call}")
    assert not docs.rows("SELECT FROM pg_patterns_resident() WHERE source LIKE '%FROM docs'")

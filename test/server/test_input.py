"""Input that is valid but probably not meant gets one message, and a hint that works."""

import json
import random

import pytest
from shards import error_of

TIMES = "VALUES (timestamp '2024-01-01 10:00', 'a'), ('2024-01-01 10:20', 'b')"
BASKETS = "$$VALUES (1, 'tea'), (1, 'jam')$$"
EVENTS = "$$VALUES (1, 'a'), (2, 'b')$$"


@pytest.mark.parametrize(
    ("call", "severity", "words", "corrected"),
    [
        (f"mine_episodes($${TIMES}$$, 0.1, max_gap => '30')", "WARNING", "unit", ("30", "30 min")),
        (
            "patternMatch('VALUES (1, 9007199254740993)', '{0}')",
            "WARNING",
            "bigint",
            ("993", "993::float8"),
        ),
        (f"mine_itemsets({BASKETS}, 1, containing => '{{Tea}}')", "NOTICE", '"Tea"', ("Te", "te")),
        (f"mine_rules({BASKETS}, 1, consequent_in => '{{Tea}}')", "NOTICE", '"Tea"', ("Te", "te")),
        (f"mine_episodes({EVENTS}, 0.1, starts_with => 'A')", "NOTICE", '"A"', ("'A'", "'a'")),
        (f"mine_episode_rules({EVENTS}, 0.1, ends_with => 'B')", "NOTICE", '"B"', ("'B'", "'b'")),
        (f"episode_occurrences({EVENTS}, '{{a,B}}')", "NOTICE", '"B"', ("B}", "b}")),
        (
            "mine_episodes('VALUES (1e-7, 1), (2e-7, 2)', 0.1)",
            "NOTICE",
            "rounding",
            ("e-7", "e-4"),
        ),
        (
            "mine_itemsets($$SELECT 1, j FROM CAST('[1, 2]' AS jsonb) j$$, 1)",
            "NOTICE",
            "jsonb array",
            ("1, j", "1, ARRAY(SELECT jsonb_array_elements_text(j))"),
        ),
        (
            "mine_itemsets('SELECT b FROM CAST(ARRAY[true, false] AS bool[]) b', 1)",
            "NOTICE",
            "boolean[]",
            ("SELECT b", "SELECT array_positions(b, true)"),
        ),
        (
            "knn_classify($$SELECT 1, 1, t FROM lower('[1,2]') t$$, "
            "$$SELECT 1, t FROM lower('[1,2]') t$$)",
            "NOTICE",
            "[1,2,3]",
            (", t FROM", ", translate(t, '[]', '{}')::float8[] FROM"),
        ),
    ],
)
def test_one_message_names_the_cause(db, call, severity, words, corrected):
    # The second call is served from the cache.
    for _ in range(2):
        db.notices.clear()
        db.run(f"SELECT * FROM {call}")
        ((level, message),) = db.notices
        assert level == severity
        assert words in message
    db.notices.clear()
    assert db.rows(f"SELECT * FROM {call.replace(*corrected)}")
    assert not db.notices


@pytest.mark.parametrize(
    ("statement", "warns"),
    [
        ("WITH t AS (SELECT 1, 2) SELECT * FROM mine_rules('t', 1)", True),
        ("WITH t AS (SELECT 1, 2) SELECT (SELECT count(*) FROM mine_itemsets('TABLE t', 1))", True),
        (
            "WITH t AS (SELECT 1), "
            "u AS (SELECT * FROM knn_regress('SELECT a, b, b FROM t', 't')) TABLE u",
            True,
        ),
        ("WITH t AS (SELECT * FROM mine_itemsets('t', 1)) TABLE t", False),
        ("WITH t AS MATERIALIZED (SELECT * FROM mine_itemsets('t', 1)) TABLE t", False),
        ("WITH t AS (SELECT 1, 2) SELECT * FROM mine_itemsets('public.t', 1)", False),
        (
            "WITH t AS (SELECT 1) "
            "SELECT * FROM mine_itemsets('WITH t AS (SELECT 1, 2) TABLE t', 1)",
            False,
        ),
    ],
)
def test_a_table_that_has_the_name_of_an_outer_with_query(db, statement, warns):
    db.run("CREATE TABLE t AS SELECT 1 AS a, 1 AS b")
    db.run(statement)
    assert [level for level, _ in db.notices] == ["WARNING"] * warns


@pytest.mark.parametrize(
    ("statement", "hint"),
    [
        ("WITH w AS (SELECT 1, 2) SELECT * FROM mine_itemsets('w', 1)", "temporary table"),
        (
            "DO $$DECLARE shop int; BEGIN PERFORM mine_itemsets('SELECT 1, shop', 1); END$$",
            "params",
        ),
        ("SELECT * FROM mine_itemsets('SELECT 1, shop FROM (SELECT 1 AS shops) s', 1)", "s.shops"),
        ("SELECT * FROM mine_episodes($$VALUES ('2024-01-01'::text, 1)$$, 1)", "::timestamptz"),
        ("SELECT * FROM mine_itemsets('VALUES (1, 2, 3)', 1)", "unpivot"),
    ],
)
def test_an_error_has_a_hint(db, statement, hint):
    assert hint in error_of(db, statement).message_hint


def test_scaling_does_not_depend_on_the_order_of_the_rows(db):
    chance = random.Random(3)
    rows = [
        f"({i}, {chance.choice([1e16, -1e16, 1]) * chance.random()!r}::float8)" for i in range(99)
    ]
    answers = set()
    for _ in range(5):
        chance.shuffle(rows)
        call = "knn_join(%s, 'VALUES (0, 0.5)', 99, scale => 'zscore')"
        answers.add(tuple(db.rows(f"SELECT * FROM {call}", "VALUES " + ", ".join(rows))))
    assert len(answers) == 1


@pytest.mark.parametrize(
    ("call", "rows"),
    [
        ("knn_join('SELECT id, v FROM vectors', 'SELECT id, v FROM vectors', 3)", 9000),
        ("knn_classify('vectors', 'SELECT id, v, kind FROM vectors')", 3000),
        ("knn_join('missing', 'missing', 3)", 1000),
    ],
)
def test_the_planner_knows_how_many_rows_come(tables, call, rows):
    plan = tables.value(f"EXPLAIN (FORMAT json) SELECT * FROM {call}")
    assert plan[0]["Plan"]["Plan Rows"] == rows, json.dumps(plan)


def test_reading_and_computing_are_timed_apart(tables):
    tables.set(cache_size=0, slice_size="64kB")
    tables.run("SELECT * FROM patternMatch('SELECT g, g FROM generate_series(1, 99999) g', '{0}')")
    assert tables.last_run("read_ms > 0 AND compute_ms > 0 AND read_ms + compute_ms <= total_ms")

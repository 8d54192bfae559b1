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
            f"count_itemsets({BASKETS}, $$SELECT '{{jam,Tea}}'::text[]$$)",
            "NOTICE",
            '"Tea"',
            ("Te", "te"),
        ),
        (
            f"count_rules({BASKETS}, $$SELECT ARRAY['jam'], 'Tea'$$)",
            "NOTICE",
            '"Tea"',
            ("Te", "te"),
        ),
        (
            f"count_episodes({EVENTS}, $$SELECT '{{a,B,B}}'::text[]$$)",
            "NOTICE",
            '"B", which',
            ("B,B", "b,b"),
        ),
        (
            f"count_episode_rules({EVENTS}, $$SELECT ARRAY['B'], 'A'$$)",
            "NOTICE",
            '"A" and 1 more',
            ("['B'], 'A'", "['a'], 'b'"),
        ),
        (
            f"recommend($$SELECT ARRAY['Tea'], 'cake', 1$$, {BASKETS})",
            "NOTICE",
            '"Tea", which baskets_expr',
            ("Te", "te"),
        ),
        (
            "mine_episodes($$SELECT current_date, 1, 'a'$$, 1, max_span => '0')",
            "NOTICE",
            "read as the sequence",
            ("current_date, 1", "1, current_date"),
        ),
        (
            "count_episodes('SELECT 1, current_date', 'SELECT ARRAY[]::int[]')",
            "NOTICE",
            "read as the event",
            ("1, current_date", "current_date, 1"),
        ),
        (
            "mine_sequences('SELECT 1, 2, ARRAY[localtime]', 1)",
            "NOTICE",
            "read as the item",
            ("localtime", "localtime::text"),
        ),
        (
            "series_profile('SELECT current_date + a, b, a * b "
            "FROM generate_series(1, 3) a, generate_series(1, 3) b', 2)",
            "NOTICE",
            "read as the series",
            ("current_date + a, b", "b, current_date + a"),
        ),
        (
            "match_series('SELECT g, g * 2, g * 3 FROM generate_series(1, 9) g', '{1,2}')",
            "NOTICE",
            "the longest has 1",
            (", g * 3", ""),
        ),
        (
            "match_series('SELECT t, t FROM unnest(ARRAY[1, 2, 3, 9]) t', '{1,2}')",
            "NOTICE",
            "from 3 to 9",
            ("t, t", "row_number() OVER (ORDER BY t), t"),
        ),
        (
            "mine_episodes('SELECT current_date, 1', 1, "
            "max_span => interval '7 days', max_gap => '3')",
            "WARNING",
            "max_gap",
            ("'3'", "'3 days'"),
        ),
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
    ("statement", "hint"),
    [
        ("WITH w AS (SELECT 1, 2) SELECT * FROM mine_itemsets('w', 1)", "table_of"),
        (
            "DO $$DECLARE shop int; BEGIN PERFORM mine_itemsets('SELECT 1, shop', 1); END$$",
            "params",
        ),
        ("SELECT * FROM mine_itemsets('SELECT 1, shop FROM (SELECT 1 AS shops) s', 1)", "s.shops"),
        ("SELECT * FROM mine_episodes($$VALUES ('2024-01-01'::text, 1)$$, 1)", "::timestamptz"),
        ("SELECT * FROM mine_itemsets('VALUES (1, 2, 3)', 1)", "unpivot"),
        ("SELECT * FROM mine_sequences($$VALUES (now(), 'a')$$, 1)", "mine_episodes"),
        ("SELECT * FROM mine_episodes('SELECT now(), 1, 2', 1, max_gap => '1 h')", "as column 2"),
        ("SELECT * FROM mine_sequences('SELECT now(), 1, 2', 1, max_gap => '1 h')", "as column 2"),
    ],
)
def test_an_error_has_a_hint(db, statement, hint):
    assert hint in error_of(db, statement).message_hint


@pytest.mark.parametrize(
    ("time", "limits", "blamed"),
    [
        ("now()", "max_span => '30', max_gap => 5", "each of max_span, max_gap"),
        ("1", "max_span => '10', min_gap => interval '5 s'", "each of max_span, min_gap"),
        ("1", "max_span => '10', max_gap => '5 s'", "max_gap must"),
        ("current_date", "min_gap => '1', max_gap => 'soon'", "max_gap must"),
    ],
)
def test_the_hint_for_limits_of_the_wrong_kind_can_be_copied(db, time, limits, blamed):
    call = f"SELECT * FROM mine_episodes('SELECT {time}, 1', 1, {{}})"
    error = error_of(db, call.format(limits))
    assert error.message_primary.startswith(blamed)
    example = error.message_hint.partition("as in ")[2].rstrip(".")
    assert example.count("=>") == 2
    assert db.rows(call.format(example))


@pytest.mark.parametrize(
    "call",
    [
        "mine_itemsets({}, 1)",
        "count_itemsets({}, 'SELECT ARRAY[]::text[]')",
        "mine_rules({}, 1)",
        "count_rules({}, $$SELECT ARRAY['lamp'], 'bulb'$$)",
        "mine_top_rules({})",
        "recommend($$SELECT ARRAY['lamp'], 'fuse', 1$$, {})",
    ],
)
def test_two_flags_need_a_basket(db, call):
    statement = "SELECT * FROM " + call.format("'SELECT true AS lamp, true AS bulb'")
    error = error_of(db, statement)
    assert error.sqlstate == "42804"
    assert "row_number() OVER ()" in error.message_hint
    db.run(statement.replace("SELECT true", "SELECT row_number() OVER (), true"))


@pytest.mark.parametrize(
    ("call", "outcome"),
    [
        ("knn_join(", ""),
        ("knn_join_as(NULL::int, ", ""),
        ("knn_classify(", "id, "),
        ("knn_classify_as(NULL::int, ", "id, "),
        ("knn_regress(", "id, "),
        ("knn_regress_as(NULL::int, ", "id, "),
    ],
)
def test_the_same_features_in_another_order_are_refused(db, call, outcome):
    db.run('CREATE TABLE birds AS SELECT 1 AS id, 2 AS mass, 3 AS "Bill", 4 AS wing')

    def statement(asked, known='mass, "Bill", wing'):
        sides = f"'SELECT id, {outcome}{known} FROM birds', 'SELECT id, {asked} FROM birds'"
        return f"SELECT * FROM {call}{sides})"

    error = error_of(db, statement('mass, wing, "Bill"'))
    assert error.sqlstate == "42804"
    assert '"wing" in the place of "Bill"' in error.message_primary
    assert db.rows(statement(error.message_hint.partition(" as ")[2].partition(" in both")[0]))
    assert db.rows(statement('mass, wing AS x, "Bill"'))
    assert db.rows(statement("wing, mass, wing", "wing, wing, mass"))


@pytest.mark.parametrize(
    ("call", "uses_index"),
    [
        ("knn_classify('SELECT id, grade, v FROM graded', 'asked', 1, 'l2')", False),
        ("knn_classify('SELECT id, zero, v FROM graded', 'asked', 1, 'l2')", False),
        ("knn_join_as(NULL::numeric, 'SELECT grade, v FROM graded', 'SELECT 1.0, 0.5', 1)", False),
        ("knn_classify('SELECT id, code, v FROM graded', 'asked', 1, 'l2')", True),
        ("knn_regress('SELECT id, grade, v FROM graded', 'asked', 1, 'l2')", True),
    ],
)
def test_an_index_does_not_change_how_a_label_or_an_id_prints(db, call, uses_index):
    db.run("""
        CREATE TABLE graded AS
        SELECT g AS id, CASE g WHEN 1 THEN 1.00 ELSE 1.0 END AS grade, ARRAY[g]::real[] AS v,
               CASE g WHEN 1 THEN 0::float8 ELSE '-0' END AS zero,
               rpad('a', 1 + g % 2)::bpchar AS code
        FROM generate_series(1, 5000) g;
        CREATE TABLE asked AS SELECT 1, '{0.5}'::real[]""")
    db.set(cache_size=0)
    statement = f"SELECT r::text FROM {call} r"
    without = db.rows(statement)
    db.run("CREATE INDEX ON graded USING patterns (v); ANALYZE graded, asked")
    assert db.rows(statement) == without
    assert ("index" in db.last_run("kernel")) == uses_index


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


@pytest.mark.parametrize(
    "key",
    [
        "md5(g::text)::uuid",
        "('a long prefix ' || g % 7 || repeat('-', g % 12) || g) COLLATE \"C\"",
        "decode(repeat('00', g % 11) || repeat('ff', g / 11 % 9), 'hex')",
    ],
)
def test_keys_come_in_the_order_of_their_bytes(db, key):
    db.run(f"CREATE TABLE visits AS SELECT {key} AS k, g, 'a' FROM generate_series(1, 3000) g")
    found = db.value("SELECT array_agg(sequence) FROM funnel('visits', '{a}')")
    distinct = "SELECT DISTINCT k FROM visits"
    assert found == db.value(f"SELECT array_agg(k::text ORDER BY k) FROM ({distinct}) d")

"""What the tests of every function leave out of hamming and jaccard."""

import pytest
from calls import digest
from families.bits import CALLS
from shards import error_of
from test_fuzz import SIGNATURE, Fuzzer
from test_parallel_read import WITH_WORKERS, outcome


def pair_of(feature, metric="hamming"):
    rows = f"$$SELECT id, {feature} FROM t$$"
    return f"SELECT distance FROM knn_join({rows}, {rows}, 1, '{metric}', exclude_self => true)"


@pytest.mark.parametrize("function", CALLS)
def test_fuzz_with_a_metric_of_bits_in_every_call(db, function, rounds):
    arguments, required = db.rows(SIGNATURE, function.split("__")[0])[0]
    arguments.sort(key=lambda argument: argument[0] != "metric")
    fuzzer = Fuzzer(function)
    answered = 0
    for _ in range(200 * rounds):
        query = fuzzer.call(function, arguments, required + 1)
        sqlstate = db.sqlstate(query)
        assert sqlstate is None or sqlstate[:2] in ("22", "42", "54"), query
        answered += sqlstate is None
    assert answered >= 30 * rounds


@pytest.mark.parametrize(
    ("values", "metric", "remedy", "distance"),
    [
        (
            "(1, ARRAY[1, 2]), (2, ARRAY[3, 4])",
            "jaccard",
            "ARRAY(SELECT i = ANY (...) FROM generate_series(0, n) i)",
            1,
        ),
        (
            "(1, ARRAY['a', 'b']), (2, ARRAY['b'])",
            "jaccard",
            "ARRAY(SELECT item = ANY (...) FROM items ORDER BY item)",
            0.5,
        ),
        (
            "(1, 18446744073709551615), (2, -2)",
            "hamming",
            "((... + 9223372036854775808) % 18446744073709551616 - 9223372036854775808)"
            "::bigint::bit(64)",
            1,
        ),
        ("(1, '1000000000000abc'), (2, 'abc')", "hamming", "decode(lpad(..., 16, '0'), 'hex')", 1),
    ],
)
def test_a_hint_gives_the_right_distance(db, values, metric, remedy, distance):
    db.run(f"CREATE TABLE t (id, v) AS VALUES {values}")
    db.run("CREATE TABLE items (item) AS VALUES ('a'), ('b')")
    assert remedy in error_of(db, pair_of("v", metric)).message_hint
    assert db.value(pair_of(remedy.replace("...", "v").replace(", n)", ", 4)"), metric)) == distance


def test_the_hint_for_hashes_of_unequal_length_pads_on_the_left(db):
    db.run("CREATE TABLE t (id, v) AS VALUES (1, '1000000000000abc'), (2, 'abc')")
    assert "lpad(..., 16, '0')" in error_of(db, pair_of("('x' || v)::varbit")).message_hint
    assert db.value(pair_of("('x' || lpad(v, 16, '0'))::varbit")) == 1


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("cache_size", ["1GB", "256kB", "0"])
def test_bits_give_one_answer_kept_or_streamed(db, workers, cache_size):
    """A third of the rows tie with the k-th."""
    db.run("""
        CREATE TABLE hashes AS
        SELECT (g * 7919) % 30011 AS id, CASE WHEN g % 1000 > 0 THEN (g % 3)::bit(70) END AS hash
        FROM generate_series(1, 30000) g; ANALYZE hashes""")
    expected = db.value(
        digest("""(SELECT id, bit_count(hash # 2::bit(70)) FROM hashes ORDER BY 2, 1 LIMIT 25)""")
    )
    db.run(f"{WITH_WORKERS}; SET max_parallel_workers_per_gather = {workers}")
    db.set(cache_size=cache_size, slice_size="64kB")
    for _ in range(2):
        found, _, notices = outcome(
            db, "patternMatch('hashes', bit_pattern(2::bit(70)), 25, 'hamming')"
        )
        assert found == expected
        assert len(notices) == 1
        assert "30 rows" in notices[0][1]
    assert db.last_run("cached") == (cache_size == "1GB")

"""What the tests of every function leave out of hamming and jaccard."""

import pytest
from calls import digest
from families.bits import CALLS
from test_fuzz import SIGNATURE, Fuzzer
from test_parallel_read import WITH_WORKERS, outcome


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
    assert db.last_run("cached") == (cache_size == "1GB") or not db.is_shared()

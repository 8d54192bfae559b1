"""A failure at any allocation, thread start or CUDA call gives a clean outcome."""

import itertools

import pytest
from calls import CALLS, big_calls, digest

FUNCTIONS = [name for name in CALLS if not name.endswith("_as")]


@pytest.fixture
def faulty(tables):
    tables.run("LOAD 'pg_patterns'")
    if tables.value("SELECT current_setting('pg_patterns.fault', true)") is None:
        pytest.skip("needs a build with FAULTS=1")
    tables.set(cache_size=0)
    return tables


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_host_allocation(faulty, name):
    query = digest(CALLS[name])
    answer = faulty.value(query)
    faulty.set(fault="host_memory", cache_size="1GB", threads=1)
    for chance in itertools.count(1):
        faulty.set(fault_at=chance)
        if (outcome := faulty.sqlstate(query)) is None:
            break
        assert outcome == "53200"
    assert chance > 1
    faulty.set(fault="none")
    assert faulty.value(query) == answer


@pytest.mark.parametrize("name", ["knn_join", "mine_itemsets", "mine_episodes"])
def test_every_thread_start(faulty, name):
    query = digest(big_calls(100_000)[name])
    faulty.set(device="auto", threads=3)
    answer = faulty.value(query)
    for chance in range(1, 5):
        faulty.run("SELECT pg_patterns_release()")
        faulty.set(fault="thread", fault_at=chance)
        assert faulty.value(query) == answer


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(
    ("fault", "sqlstate", "warnings"), [("gpu_call", "58000", 1), ("gpu_memory", "53200", 0)]
)
def test_every_cuda_call(gpu_db, faulty, name, fault, sqlstate, warnings):
    query = digest(CALLS[name])
    answer = faulty.value(query)
    for chance in itertools.count(1):
        faulty.set(fault=fault, fault_at=chance, device="gpu", cache_size=0)
        if (outcome := faulty.sqlstate(query)) is None:
            break
        assert outcome == sqlstate
        if name == "patternMatch":
            # Under auto it takes the GPU only for rows that are cached.
            faulty.set(device="cpu", cache_size="1GB")
            faulty.run(query)
        faulty.set(device="auto")
        faulty.notices.clear()
        assert faulty.value(query) == answer
        fell_back = faulty.last_run("device") == "cpu"
        assert [level for level, _ in faulty.notices] == ["WARNING"] * warnings * fell_back
    assert chance > 1
    assert faulty.value(query) == answer


@pytest.mark.parametrize("name", ["knn_join", "mine_itemsets", "mine_episodes"])
def test_a_kernel_that_destroys_the_context(gpu_db, faulty, name):
    query = digest(CALLS[name])
    faulty.set(cache_size="1GB")
    answer = faulty.value(query)
    faulty.set(device="auto", fault="gpu_trap", fault_at=3)
    assert faulty.value(query) == answer
    assert [level for level, _ in faulty.notices] == ["WARNING"]
    faulty.set(fault="none")
    assert faulty.value(query) == answer
    assert faulty.last_run("device") == "cpu"
    faulty.set(device="gpu")
    assert faulty.sqlstate(query) in (None, "55000")

"""A failure at any allocation, thread start or CUDA call gives a clean outcome."""

import itertools
import os

import pytest
from calls import CALLS, big_calls, digest

FUNCTIONS = [name for name in CALLS if not name.endswith("_as")]
# The others never use the GPU.
GPU_FUNCTIONS = [name for name in FUNCTIONS if not name.startswith(("funnel", "sequence_occ"))]


def has_struck(db, query):
    """Runs the query, which must succeed. Returns its value, and whether the fault came up."""
    db.notices.clear()
    db.run("SET client_min_messages = debug1")
    answer = db.value(query)
    db.run("RESET client_min_messages")
    struck = ("DEBUG", "pg_patterns.fault has struck") in db.notices
    db.notices[:] = [notice for notice in db.notices if notice[0] != "DEBUG"]
    return answer, struck


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("fault", ["host_memory", "engine_memory"])
def test_every_allocation(faulty, name, fault):
    query = digest(CALLS[name])
    answer = faulty.value(query)
    faulty.set(fault=fault, cache_size="1GB", threads=1)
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
    strikes = 0
    for chance in range(1, 5):
        faulty.run("SELECT pg_patterns_release()")
        faulty.end_engine()
        faulty.set(fault="thread", fault_at=chance)
        found, struck = has_struck(faulty, query)
        assert found == answer
        strikes += struck
    assert strikes > 0 or len(os.sched_getaffinity(0)) == 1


@pytest.mark.parametrize("name", GPU_FUNCTIONS)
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
        if name.startswith("patternMatch"):
            # Under auto it takes the GPU only for rows that are cached.
            faulty.set(device="cpu", cache_size="1GB")
            faulty.run(query)
        faulty.set(device="auto")
        faulty.notices.clear()
        assert faulty.value(query) == answer
        fell_back = faulty.last_run("device") == "cpu"
        levels = [level for level, _ in faulty.notices if level != "NOTICE"]
        assert levels == ["WARNING"] * warnings * fell_back
    assert chance > 1
    # The number of CUDA calls may differ from run to run, so the last chance could still strike.
    faulty.set(fault="none")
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
    # Another engine takes over, with a context of its own.
    assert faulty.sqlstate(query) is None

"""A repeated call neither parses nor plans, and a kept plan never holds an outdated literal."""

import pytest
from test_cache import POINTS

MATCH = "SELECT count(*) FROM patternMatch('SELECT id, x FROM points WHERE id > 5', '{0}')"


def parsed_and_planned(db):
    """How often the table expression was, by the trees that the server prints."""
    db.notices.clear()
    db.run(MATCH)
    messages = [message for _, message in db.notices]
    return messages.count("parse tree:") - 1, messages.count("plan:") - 1


def test_a_repeated_call_neither_parses_nor_plans(db):
    db.run(POINTS)
    db.run("SET debug_print_parse = on; SET debug_print_plan = on; SET client_min_messages = log")
    assert min(parsed_and_planned(db)) > 0
    assert parsed_and_planned(db) == (0, 0)

    db.run("INSERT INTO points VALUES (7, 7)")
    assert parsed_and_planned(db) == (0, 0)
    assert not db.last_run("cached")

    db.set(cache_size=0)
    for _ in range(2):
        assert min(parsed_and_planned(db)) > 0


@pytest.mark.parametrize(
    ("value", "change"),
    [
        ("'now'::timestamptz", "SELECT pg_sleep(0.001)"),
        ("' NOW '::time", "SELECT pg_sleep(0.001)"),
        ("('{now}'::timestamp[])[1]", "SELECT pg_sleep(0.001)"),
        ("lower('[now,)'::tstzrange)", "SELECT pg_sleep(0.001)"),
        ("$1::timestamptz", "SELECT pg_sleep(0.001)"),
        ("'today'::date", "SET TimeZone = 'Etc/GMT-14'"),
        ("'2024-01-01 00:00'::timestamptz AT TIME ZONE 'UTC'", "SET TimeZone = 'UTC'"),
        ("'01/02/2024'::date", "SET DateStyle = 'ISO, DMY'"),
    ],
)
def test_a_literal_follows_the_clock_and_the_settings(db, value, change):
    db.run("SET TimeZone = 'Etc/GMT+12'; SET DateStyle = 'ISO, MDY'")
    params = ", params => '{now}'" if "$1" in value else ""
    both = f"""
        SELECT itemset[1], ({value.replace("$1", "'now'")})::text
        FROM mine_itemsets($q$SELECT 1, {value}$q$, 1{params})"""
    seen = set()
    for _ in range(2):
        ((ours, plain),) = db.rows(both)
        assert ours == plain
        seen.add(ours)
        db.run(change)
    assert len(seen) == 2

"""Our plan node for a call in FROM does what PostgreSQL's function scan does."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from calls import CALLS
from connections import wait_until

SETS = "mine_itemsets('lines', 0.02)"
# About 25 MB with its arrays.
LARGE = "mine_itemsets('VALUES (ARRAY(SELECT generate_series(1, 18)))', 1)"
# WITH ORDINALITY is left to the function scan.
PLAIN = "(SELECT itemset, size, count, support FROM {} WITH ORDINALITY)"


def plan(db, query):
    return "\n".join(line for (line,) in db.rows(f"EXPLAIN (VERBOSE) {query}"))


@pytest.mark.parametrize("name", CALLS)
def test_each_column_alone(tables, name):
    call = CALLS[name]
    query = f"SELECT * FROM {call} WITH ORDINALITY"
    assert "Function Scan" in plan(tables, query)
    result = tables.connection.execute(query)
    names, expected = [column.name for column in result.description[:-1]], result.fetchall()
    assert "Custom Scan (pg_patterns)" in plan(tables, f"SELECT * FROM {call}")
    assert tables.value(f"SELECT count(*) FROM {call}") == len(expected)
    for number, column in enumerate(names):
        found = tables.rows(f'SELECT "{column}" FROM {call}')
        assert repr(found) == repr([row[number : number + 1] for row in expected])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT size FROM {} r WHERE 'item 1' = ANY (itemset)",
        "SELECT to_json(r)::text FROM {} r(a, b)",
        "SELECT unnest(itemset), count FROM {} r",
        "SELECT g, r::text, r.one FROM generate_series(0, 2) g "
        "LEFT JOIN (SELECT size, 1 AS one FROM {} r) r ON size = g ORDER BY 1, 2",
        "SELECT g, r::text FROM generate_series(0, 2) g LEFT JOIN {} r ON size = g ORDER BY 1, 2",
        "SELECT count, (SELECT count(*) FROM lines WHERE item = itemset[1]) FROM {} r",
        "SELECT support FROM (SELECT * FROM {0} r UNION ALL SELECT * FROM {0} r) u WHERE size = 2",
        "SELECT size FROM {} r WHERE now() IS NULL",
    ],
)
def test_queries_around_a_call(tables, query):
    assert "Custom Scan (pg_patterns)" in plan(tables, query.format(SETS))
    assert tables.rows(query.format(SETS)) == tables.rows(query.format(PLAIN.format(SETS)))


def test_it_calls_again_only_for_new_arguments(tables):
    tables.run("CREATE SEQUENCE calls")
    counted = "mine_itemsets('lines', 0.02 + 0 * nextval('calls'), max_size => {})"
    sizes = tables.rows(f"SELECT count(*) FROM {SETS} WHERE size < 4 GROUP BY size ORDER BY size")
    for argument, calls in [("3", 1), ("g", 4), ("(SELECT g)", 7)]:
        inner = f"SELECT count(*) FROM {counted.format(argument)} WHERE size = g"
        assert tables.rows(f"SELECT ({inner}) FROM generate_series(1, 3) g") == sizes
        assert tables.value("SELECT currval('calls')") == calls
    lateral = f"generate_series(1, 3) g, {counted.format('g')}"
    assert (
        tables.rows(f"SELECT count(*) FROM {lateral} WHERE size = g GROUP BY g ORDER BY g") == sizes
    )


@pytest.mark.parametrize("memory_limit", ["4GB", "16MB"])
@pytest.mark.parametrize("kind", ["CURSOR", "SCROLL CURSOR", "SCROLL CURSOR WITH HOLD"])
def test_a_cursor_goes_both_ways(tables, kind, memory_limit):
    tables.set(memory_limit=memory_limit)
    tables.run(f"BEGIN; DECLARE ours {kind} FOR SELECT * FROM {SETS}")
    tables.run(f"DECLARE plain {kind} FOR {PLAIN.format(SETS)}")
    tables.run("COMMIT" if "HOLD" in kind else "")
    for move in ["3", "BACKWARD 5", "NEXT", "ALL", "NEXT", "PRIOR", "ABSOLUTE 2", "LAST", "FIRST"]:
        assert tables.rows(f"FETCH {move} FROM ours") == tables.rows(f"FETCH {move} FROM plain")


def test_a_result_is_held_while_it_fits_and_spills_after(db):
    query = "SELECT md5(string_agg(itemset::text || size, '')) FROM {} r"
    expected = db.value(query.format(PLAIN.format(LARGE)))
    db.run("SET temp_file_limit = 0")
    assert db.value(query.format(LARGE)) == expected
    db.set(memory_limit="96MB")
    assert db.value(f"SELECT sum(size) FROM {LARGE}") == 18 * 2**17
    assert db.sqlstate(query.format(LARGE)) == "53400"
    db.run("RESET temp_file_limit")
    assert db.value(query.format(LARGE)) == expected


def test_held_rows_go_with_their_query(db):
    db.set(memory_limit="256MB")
    db.run("SET temp_file_limit = 0")
    for _ in range(4):
        assert db.sqlstate(f"SELECT itemset, 1 / (size - 1) FROM {LARGE}") == "22012"


def test_a_row_that_changed_meanwhile_is_checked_again(database, tables):
    other = database.connect()
    tables.run("CREATE TABLE stock AS SELECT 'item 1' AS item, 0::bigint AS sold, 0 AS hit")
    count = f"SELECT count FROM {SETS} WHERE itemset = ARRAY[item]"
    expected = tables.value(f"SELECT ({count}) FROM stock")
    other.run("BEGIN; UPDATE stock SET hit = 1")
    update = f"""UPDATE stock SET sold = r.count + ({count}) + hit FROM {SETS} r
                 WHERE r.itemset = ARRAY[item] RETURNING sold"""
    with ThreadPoolExecutor(1) as pool:
        sold = pool.submit(tables.value, update)
        wait_until(lambda: other.value("SELECT pg_blocking_pids(%s)", tables.pid), "it waits")
        other.run("COMMIT")
        assert sold.result() == 2 * expected + 1


def test_the_right_to_execute_is_checked(tables):
    tables.run("REVOKE EXECUTE ON FUNCTION mine_itemsets FROM PUBLIC; SET ROLE pg_read_all_data")
    assert tables.sqlstate(f"SELECT * FROM {SETS}") == "42501"

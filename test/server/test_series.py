"""What the series functions say, how they end, and their example."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from calls import digest

EXAMPLE = Path(__file__).parents[2] / "examples/plot_odd_beat.py"
NOISE = "SELECT g, hashint4(g) FROM generate_series(1, {}) g"


@pytest.mark.parametrize(
    ("arguments", "notice"),
    [
        (
            "'VALUES (1, 1), (2, NULL), (NULL, 3)', 2",
            "NOTICE: series_profile left out 2 rows: 1 with a NULL or NaN value (and the windows "
            "that hold it), 1 with a NULL time",
        ),
        (
            "'SELECT 1, ARRAY[1, NULL, NULL]', 2",
            "NOTICE: the windows of series_expr that hold a NULL or NaN are left out",
        ),
        (
            "'VALUES (1, 1)', 2, exclusion => 1, other_expr => 'VALUES (1, 1)'",
            "NOTICE: exclusion has no effect with other_expr",
        ),
        (
            "'VALUES (1, 9007199254740993)', 2",
            "WARNING: series_expr has bigint values beyond 2^53, which are rounded",
        ),
    ],
)
def test_one_message_whether_read_or_cached(db, arguments, notice):
    for _ in range(2):
        db.notices.clear()
        db.run(f"SELECT * FROM series_profile({arguments})")
        assert [": ".join(each) for each in db.notices] == [notice]


def test_the_order_of_the_rows_and_the_settings_change_nothing(db):
    db.run("""
        CREATE TABLE points AS
        SELECT g % 3 AS unit, g AS at, hashint4(g) % 4 AS level FROM generate_series(1, 30000) g""")
    for call in ("series_profile({}, 9)", "match_series({}, '{{1,2,3,3,0,1}}', 50, 'dtw')"):
        db.set(threads=0, slice_size=0)
        answer = db.value(digest(call.format("'points'")))
        db.set(device="cpu", threads=1, slice_size="64kB")
        assert db.value(digest(call.format("'TABLE points ORDER BY hashint4(at)'"))) == answer
        db.run("RESET pg_patterns.device")


@pytest.mark.parametrize(
    "call",
    [
        f"series_profile('{NOISE.format(3_000_000)}', 100000)",
        f"match_series('{NOISE.format(300_000)}', array_fill(1, '{{100000}}'), 1, 'dtw')",
        f"match_series('{NOISE.format(3_000_000)}', array_fill(1, '{{5000}}'), metric => 'dtw')",
    ],
    ids=["profile", "long warping", "much warping"],
)
def test_endless_work_ends_at_a_timeout(db, call):
    assert db.sqlstate(f"SET LOCAL statement_timeout = 1500; {digest(call)}") == "57014"
    assert db.value(f"SELECT count(*) FROM series_profile('{NOISE.format(20)}', 5)") == 16


def test_the_example_finds_the_odd_beat(database, tmp_path):
    pytest.importorskip("matplotlib")
    chart = tmp_path / "chart.png"
    command = [sys.executable, EXAMPLE, f"dbname={database.name}", chart]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    first, last = map(int, re.search(r"t = (\d+) to (\d+)", printed).groups())
    # The wide bump is at 1940, and the one that points down at 1970.
    assert first <= 1970
    assert last >= 1940
    assert chart.read_bytes().startswith(b"\x89PNG")

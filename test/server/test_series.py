"""What the series functions say, how they end, and their example."""

import random
import re
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from calls import digest

EXAMPLES = Path(__file__).parents[2] / "examples"
NOISE = "SELECT g, hashint4(g) FROM generate_series(1, {}) g"


@pytest.mark.parametrize(
    ("arguments", "notice"),
    [
        (
            "'VALUES (1, 1), (2, 2), (NULL, 3)', 2",
            "NOTICE: series_profile left out 1 row with a NULL time",
        ),
        (
            "'SELECT 1, ARRAY[1, 2, NULL, NULL]', 2",
            "NOTICE: 2 of 3 windows of series_expr are left out for a NULL or NaN",
        ),
        (
            "'SELECT 1, ARRAY[1, 2]', 2, "
            "other_expr => $$SELECT date '2025-01-01' + d, d FROM unnest('{0,1,2,9}'::int[]) d$$",
            "NOTICE: windows of other_expr span holes in time, the longest from 2025-01-03 to "
            "2025-01-10",
        ),
        (
            "'SELECT current_date AS at, 7 AS sensor, 1 AS v', 2",
            "NOTICE: no series of series_expr is as long as the window of 2 points: the longest "
            'has 1, reading "at" as the series, "sensor" as the time, "v" as the value',
        ),
        (
            "'SELECT 1, ARRAY[1, 2]', 2, exclusion => 1, other_expr => 'SELECT 1, ARRAY[1, 2]'",
            "NOTICE: exclusion has no effect with other_expr",
        ),
        (
            "'VALUES (1, 9007199254740993), (2, 0)', 2",
            "WARNING: series_expr has bigint values beyond 2^53, which are rounded",
        ),
    ],
)
def test_one_message_whether_read_or_cached(db, arguments, notice):
    for _ in range(2):
        db.notices.clear()
        db.run(f"SELECT * FROM series_profile({arguments})")
        assert [": ".join(each) for each in db.notices] == [notice]


UNEVEN = "$$SELECT g + g / 5 * 3, hashint4(g) FROM generate_series(0, 99) g$$"


@pytest.mark.parametrize("function", ["series_anomalies", "series_motifs"])
@pytest.mark.parametrize(
    ("arguments", "notice", "remedies"),
    [
        ("'SELECT 1, 1 WHERE false', 2", "series_expr has no points", []),
        (
            "'SELECT 1, ARRAY[[1, 2], [3, 4], [5, 6]] AS v', 3",
            "no series of series_expr is as long as the window of 3 points: the longest has 2, "
            'reading "?column?" as the series, "v" as the values of 3 channels',
            [],
        ),
        (
            f"{UNEVEN}, 10",
            "series_expr has no window of 10 points that begins and ends on a reading and lacks "
            "at most 1 in a row: the longest stretch has 5",
            ["max_fill => 3", "step => 2", "step => 0"],
        ),
        (
            "'VALUES (1, ARRAY[1, 2, 4]), (2, ARRAY[3, 2, 7])', 2",
            "no series of series_expr has two windows of 2 points that do not overlap",
            ["per_series => false"],
        ),
        (
            "'VALUES (1, ARRAY[1, 2, 4, 1]), (2, ARRAY[3, 2, 7])', 2",
            "1 of 2 series of series_expr is left out for lack of two windows of 2 points that "
            "do not overlap",
            ["per_series => false"],
        ),
    ],
)
def test_series_without_rows_are_explained(db, function, arguments, notice, remedies):
    rows = db.rows(f"SELECT * FROM {function}({arguments})")
    assert bool(rows) == ("left out" in notice)
    assert db.notices == [("NOTICE", notice)]
    for remedy in remedies:
        db.notices.clear()
        assert db.rows(f"SELECT * FROM {function}({arguments}, {remedy})")
        assert not db.notices


def test_workers_read_channels_as_the_leader_does(db):
    db.run("""
        CREATE TABLE points AS SELECT g / 40 AS unit, g % 40 + 1 AS at, hashint4(g) AS a,
               nullif(hashint4(-g) % 90, 0)::real AS b FROM generate_series(0, 79999) g;
        CREATE TABLE arrays AS
        SELECT unit, ARRAY[array_agg(a::float8 ORDER BY at), array_agg(b::float8 ORDER BY at)]
        FROM points GROUP BY unit;
        SET max_parallel_workers_per_gather = 0""")
    call = "series_anomalies('{}', 10)"
    answer = db.value(digest(call.format("points")))
    db.set(cache_size=0)
    db.run("""SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off;
              SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
              SET min_parallel_table_scan_size = 0""")
    for table in ("points", "arrays"):
        assert db.value(digest(call.format(table))) == answer
    db.run("INSERT INTO arrays VALUES (-1, '{1,2}')")
    assert db.sqlstate(digest(call.format("arrays"))) == "22000"


def notice_of_gaps(all_series, length):
    """From each window by itself. A series is a list of (time, value)."""
    windows, incomplete, holes = 0, 0, []
    for name, points in enumerate(all_series):
        differences = Counter(b[0] - a[0] for a, b in pairwise(points))
        usual = min(differences, key=lambda d: (-differences[d], d), default=0)
        for start in range(len(points) - length + 1):
            times, values = zip(*points[start : start + length], strict=True)
            windows += 1
            if None in values:
                incomplete += 1
            else:
                holes += [(a - b, name, a, b) for a, b in pairwise(times) if b - a >= 1.5 * usual]
    parts = []
    if incomplete:
        parts.append(
            f"{incomplete} of {windows} windows of series_expr are left out for a NULL or NaN"
        )
    if holes:
        _, name, first, last = min(holes)
        subject = "others" if incomplete else "windows of series_expr"
        parts.append(
            f'{subject} span holes in time, the longest from {first} to {last} of series "{name}"'
        )
    return [("NOTICE", ", and ".join(parts))] if parts else []


def test_one_notice_tells_of_holes_and_missing_values(db, rounds):
    chance = random.Random(5)
    db.run("CREATE TABLE points (unit int, at int, level int)")
    kinds = set()
    for _ in range(40 * rounds):
        all_series = []
        for size in (9, chance.randint(1, 12), chance.randint(1, 12)):
            steps = chance.choice([[4], [4, 5], [4, 4, 4, 6], [3, 5, 9], [2, 3, 3, 3, 4]])
            missing = chance.choice([0, 0, 0.2])
            points, time = [], -20
            for _ in range(size):
                time += chance.choice(steps)
                points.append((time, None if chance.random() < missing else chance.randrange(9)))
            all_series.append(points)
        rows = [(name, *point) for name, points in enumerate(all_series) for point in points]
        chance.shuffle(rows)
        db.run("TRUNCATE points")
        db.run(
            "INSERT INTO points SELECT * FROM unnest(%s::int[], %s::int[], %s::int[])",
            *map(list, zip(*rows, strict=True)),
        )
        # The later lengths are served from the cache.
        for length in (2, 5, 9):
            expected = notice_of_gaps(all_series, length)
            kinds.add(("NULL" in str(expected), "holes" in str(expected)))
            for call in (
                "series_profile('points', %s)",
                "match_series('points', array_fill(1, ARRAY[%s::int]))",
            ):
                db.notices.clear()
                db.run(f"SELECT * FROM {call}", length)
                assert db.notices == expected, (all_series, length)
    assert len(kinds) == 4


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
        "series_motifs('SELECT 1, g, hashint4(g), g FROM generate_series(1, 1500000) g', 1000)",
    ],
    ids=["profile", "long warping", "much warping", "channels"],
)
def test_endless_work_ends_at_a_timeout(db, call):
    assert db.sqlstate(f"SET LOCAL statement_timeout = 1500; {digest(call)}") == "57014"
    assert db.value(f"SELECT count(*) FROM series_profile('{NOISE.format(20)}', 5)") == 16


def output_of_example(name, database, folder):
    pytest.importorskip("matplotlib")
    chart = folder / "chart.png"
    command = [sys.executable, EXAMPLES / name, f"dbname={database.name}", chart]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert chart.read_bytes().startswith(b"\x89PNG")
    return printed


def test_the_example_finds_the_faulty_pump(database, tmp_path):
    printed = output_of_example("plot_fleet.py", database, tmp_path)
    fault, second, _ = re.findall(r"Pump (\d+): (\S+) to (\S+), at distance (\S+)\.", printed)
    assert fault[0] == "17"
    assert fault[1] <= "15:00" < "15:09" <= fault[2]
    assert float(fault[3]) > 2 * float(second[3])


def test_the_example_finds_the_odd_beat(database, tmp_path):
    printed = output_of_example("plot_odd_beat.py", database, tmp_path)
    first, last = map(int, re.search(r"t = (\d+) to (\d+)", printed).groups())
    # The wide bump is at 1940, and the one that points down at 1970.
    assert first <= 1970
    assert last >= 1940

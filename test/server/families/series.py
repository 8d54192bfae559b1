"""match_series and series_profile."""

TABLES = """
    CREATE TABLE signals AS
      SELECT 'probe ' || g % 3 AS probe, timestamp '2025-01-01' + g * interval '1 s' AS at,
             sin(g / 40.0) + random() AS level
      FROM generate_series(1, 900) g;
    ANALYZE signals;"""
_SHAPE = "'{0,1,3,4,3,1,0,0}'"
_ARRAYS = "'SELECT id, v FROM vectors WHERE id < 99'"
CALLS = {
    "match_series": f"match_series('signals', {_SHAPE}, 5)",
    "match_series__dtw": f"match_series('signals', {_SHAPE}, 5, 'dtw', band => 2)",
    "series_profile": "series_profile('signals', 12)",
    "series_profile__other": f"series_profile('signals', 4, 'none', other_expr => {_ARRAYS})",
}
OPTIONS = {"metric": "l2 dtw DTW", "scale": "zscore none"}
# The fuzzer favours the first five, and a window has at least two points.
VALUES = {"int": ["2", "3", "4", "0", "7", "1", "-1", "2147483647", "-2147483648"]}


def big_calls(rows):
    def points(count):
        return f"'SELECT g % 4, g, hashint4(g) FROM (SELECT generate_series(1, {count}) g) s'"

    return {
        "match_series": f"match_series({points(rows)}, {_SHAPE}, 100, 'dtw')",
        "series_profile": f"series_profile({points(rows // 5)}, 16, other_expr => {points(900)})",
    }


def shapes(fuzzer, name):
    def shape():
        series = fuzzer.any_type(["int", "text", "numeric"])
        time = fuzzer.any_type(["int", "float8", "numeric", "date", "timestamptz", "interval"])
        value = fuzzer.any_type(["int", "smallint", "bigint", "real", "float8", "numeric"])
        values = value.removesuffix("[]") + "[]"
        return fuzzer.random.choice([[time, value], [series, time, value], [series, values]])

    return {"series_expr": shape(), "other_expr": shape()}

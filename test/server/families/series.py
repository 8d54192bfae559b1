"""match_series, series_profile, series_anomalies and series_motifs."""

TABLES = """
    CREATE TABLE signals AS
      SELECT 'probe ' || g % 3 AS probe, timestamp '2025-01-01' + g * interval '1 s' AS at,
             sin(g / 40.0) + random() AS level
      FROM generate_series(1, 900) g;
    ANALYZE signals;"""
_SHAPE = "'{0,1,3,4,3,1,0,0}'"
_ARRAYS = "'SELECT id, v FROM vectors WHERE id < 99'"
_CHANNELS = "'SELECT *, round(level) FROM signals WHERE extract(epoch FROM at)::int % 31 > 0'"
CALLS = {
    "match_series": f"match_series('signals', {_SHAPE}, 5)",
    "match_series__dtw": f"match_series('signals', {_SHAPE}, 5, 'dtw', band => 2)",
    "series_profile": "series_profile('signals', 12)",
    "series_profile__other": f"series_profile('signals', 4, 'none', other_expr => {_ARRAYS})",
    "match_series__channels": f"match_series({_CHANNELS}, ARRAY[[0, 1, 3], [1, 1, 2]], 5, 'dtw')",
    "series_anomalies": "series_anomalies('signals', 12)",
    "series_anomalies__channels": f"series_anomalies({_CHANNELS}, 12, per_series => false)",
    "series_motifs": "series_motifs('signals', 13, 2, step => '2 s')",
}
OPTIONS = {"metric": "l2 dtw DTW", "scale": "zscore none"}
# The fuzzer favours the first five, and a window has at least two points.
VALUES = {
    "int": ["2", "3", "4", "0", "7", "1", "-1", "2147483647", "-2147483648"],
    "_int4": ["{{1,2,3,1,5},{4,4,4,NULL,0}}", "{{1,2},{2,1}}", "{}", "{{1,2}}", "{{{1}}}"],
}


def big_calls(rows):
    def points(count):
        return f"'SELECT g % 4, g, hashint4(g) FROM (SELECT generate_series(1, {count}) g) s'"

    readings = f"FROM (SELECT generate_series(1, {rows // 5}) g) s WHERE g % 50 > 0"
    fleet = f"'SELECT g / 500, g, hashint4(g), hashint4(-g) {readings}'"
    return {
        "match_series": f"match_series({points(rows)}, {_SHAPE}, 100, 'dtw')",
        "series_profile": f"series_profile({points(rows // 5)}, 16, other_expr => {points(900)})",
        "series_anomalies": f"series_anomalies({fleet}, 16)",
        "series_motifs": f"series_motifs({fleet}, 16)",
    }


def shapes(fuzzer, name):
    def shape():
        series = fuzzer.any_type(["int", "text", "numeric"])
        time = fuzzer.any_type(["int", "float8", "numeric", "date", "timestamptz", "interval"])
        value = fuzzer.any_type(["int", "smallint", "bigint", "real", "float8", "numeric"])
        values = value.removesuffix("[]") + "[]"
        columns = [series, time, value]
        one_channel = [[time, value], columns, [series, values]]
        return fuzzer.random.choice(
            [*one_channel, *one_channel, [*columns, "real"], [series, "_int4"]]
        )

    return {"series_expr": shape(), "other_expr": shape()}

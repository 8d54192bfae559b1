"""mine_sequences, count_sequences, sequence_occurrences, funnel and count_episode_rules."""

TABLES = """
    CREATE TABLE visits AS
      SELECT g / 10 AS visitor, floor(6 * random())::int AS day,
             floor(8 * random() ^ 2)::int AS page
      FROM generate_series(1, 4000) g;
    CREATE TABLE trails AS
      SELECT visitor, array_agg(page ORDER BY day, page) AS pages FROM visits GROUP BY visitor;
    ANALYZE visits, trails;"""

CALLS = {
    "mine_sequences": "mine_sequences('visits', 0.1, max_gap => 3)",
    "mine_sequences__closed": "mine_sequences('visits', top_k => 30, kind => 'closed', "
    "containing => '{3}')",
    "mine_sequences__maximal": "mine_sequences('trails', 0.2, kind => 'maximal', max_size => 3)",
    "count_episode_rules": "count_episode_rules('events', "
    "'VALUES (ARRAY[1, 2], 0), (ARRAY[3], 3), (ARRAY[3], 9)', max_span => 4)",
    "count_sequences": "count_sequences('visits', "
    "'VALUES (ARRAY[1, 0, 2], ARRAY[1, 1, 2]), (ARRAY[0, 0], ARRAY[1, 2])', max_gap => 3)",
    "sequence_occurrences": "sequence_occurrences('visits', '{1,0,2}', '{1,1,2}', max_span => 4)",
    "sequence_occurrences__arrays": "sequence_occurrences('trails', '{0,1}', '{1,2}')",
    "funnel": "funnel('visits', '{0,1,0}', max_span => 4, without => '{NULL,2}')",
}
_STEPS = ["{1,1}", "{1,2}", "{1,1}", "{1,2}", "{1,2}", "{}", "{2,1}", "{1,NULL}", "{{1},{2}}"]
OPTIONS = {"steps": " ".join(_STEPS), "without": "{NULL} {1} {{0,2}} {} {{{1}}}"}
VALUES = {"_int4": _STEPS}


def big_calls(rows):
    series = f"FROM (SELECT generate_series(1, {rows}) AS g) s"
    visits = f"SELECT g / 12, g / 2, abs(hashint4(g) % 12) {series}"
    events = f"SELECT g % 50, g, abs(hashint4(g) % 12) {series}"
    rules = "SELECT ARRAY[g / 12], g % 12 FROM generate_series(0, 143) g"
    patterns = "SELECT ARRAY[g / 12, g % 12, 3], ARRAY[1, 1, 2] FROM generate_series(0, 143) g"
    return {
        "mine_sequences": f"mine_sequences('{visits}', 0.02, kind => 'closed')",
        "count_episode_rules": f"count_episode_rules('{events}', '{rules}', max_span => 300)",
        "count_sequences": f"count_sequences('{visits}', '{patterns}')",
        "sequence_occurrences": f"sequence_occurrences('{visits}', '{{1,2}}', '{{1,2}}')",
        "funnel": f"funnel('{visits}', '{{1,2,3}}', max_span => 4, without => '{{4,5}}')",
    }


def shapes(fuzzer, name):
    key = fuzzer.any_type(["int", "bigint", "numeric"])
    item = fuzzer.any_type(["int", "text", "numeric"])
    items = item.removesuffix("[]") + "[]"
    time = fuzzer.any_type(["int", "bigint", "float8", "numeric", "date", "timestamptz"])
    two_columns = [time, item] if name in ("count_episode_rules", "funnel") else [key, items]
    logs = [two_columns, [key, time, item], [key, time, items], [key, time, item, "int"]]
    return {
        "table_expr": fuzzer.random.choice(logs),
        "rules_expr": [items, item],
        "patterns_expr": [items, "_int4"],
    }

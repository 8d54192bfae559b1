"""mine_episodes, mine_episode_rules, count_episodes and episode_occurrences."""

TABLES = """
    CREATE TABLE events AS
      SELECT g % 7 AS unit, g / 9 AS at, floor(5 * random())::int AS event
      FROM generate_series(1, 4000) g;
    ANALYZE events;"""
CALLS = {
    "mine_episodes": "mine_episodes('events', min_count => 40, max_span => 4)",
    "mine_episode_rules": "mine_episode_rules('events', NULL, 0.1, 40, max_span => 4)",
    "count_episodes": "count_episodes('events', 'VALUES (ARRAY[1, 2]), (ARRAY[0, 0, 3])', "
    "max_gap => 3)",
    "episode_occurrences": "episode_occurrences('events', '{1,2,3}', max_span => 9)",
}


def big_calls(rows):
    series = f"FROM (SELECT generate_series(1, {rows}) AS g) s"
    events = f"SELECT g % 50, g, abs(hashint4(g) % 12) {series}"
    return {
        "mine_episodes": f"mine_episodes('{events}', 0.0001, max_span => 300, max_size => 3)",
        "episode_occurrences": f"episode_occurrences('{events}', '{{1,2}}')",
    }


def shapes(fuzzer, name):
    key, item = fuzzer.any_type(["int", "bigint"]), fuzzer.any_type(["int", "text", "numeric"])
    time = fuzzer.any_type([*fuzzer.NUMBERS, "date", "timestamptz"])
    shape = fuzzer.random.choice([[time, item], [key, time, item], [key, time, item, key]])
    return {"table_expr": shape, "episodes_expr": [item.removesuffix("[]") + "[]"]}

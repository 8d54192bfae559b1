"""One call of every function, on small seeded tables."""

import bit_calls
import rule_calls
import sequence_calls
import series_calls

FAMILIES = [rule_calls, sequence_calls, series_calls, bit_calls]

TABLES = """
    SELECT setseed(0.5);
    CREATE TABLE vectors AS
      SELECT g AS id, g % 3 AS label, ARRAY[random(), random(), random(), random()]::real[] AS v,
             'kind ' || g % 4 AS kind
      FROM generate_series(1, 3000) g;
    CREATE TABLE lines AS
      SELECT g / 6 AS basket, 'item ' || floor(12 * random() ^ 2) AS item
      FROM generate_series(1, 6000) g;
    CREATE TABLE events AS
      SELECT g % 7 AS unit, g / 9 AS at, floor(5 * random())::int AS event
      FROM generate_series(1, 4000) g;
    ANALYZE vectors, lines, events;""" + "".join(family.TABLES for family in FAMILIES)

_ROWS = "'SELECT id, v FROM vectors'"
_QUERIES = "'SELECT id, v FROM vectors WHERE id <= 200'"
_LABELLED = "'vectors', 'SELECT id, v, kind FROM vectors WHERE id <= 200'"
_MATCHING = {
    "patternMatch": f"{_ROWS}, '{{1,0,1,0}}', 5",
    "knn_join": f"{_ROWS}, {_QUERIES}, 3, 'l1'",
    "knn_classify": f"{_LABELLED}, scale => 'zscore'",
    "knn_regress": f"{_LABELLED}, metric => 'gower'",
}
_ARGUMENTS = {
    **_MATCHING,
    **{f"{name}_as": f"NULL::int, {arguments}" for name, arguments in _MATCHING.items()},
    "mine_itemsets": "'lines', 0.02",
    "mine_rules": "'lines', 0.05, 0.5",
    "count_itemsets": "'lines', 'SELECT ARRAY[item, ''item 1''] FROM lines WHERE basket < 9'",
    "mine_episodes": "'events', min_count => 40, max_span => 4",
    "mine_episode_rules": "'events', NULL, 0.1, 40, max_span => 4",
    "count_episodes": "'events', 'VALUES (ARRAY[1, 2]), (ARRAY[0, 0, 3])', max_gap => 3",
    "episode_occurrences": "'events', '{1,2,3}', max_span => 9",
}

RELEASED_CALLS = {name: f"{name}({arguments})" for name, arguments in _ARGUMENTS.items()}
CALLS = RELEASED_CALLS | {name: call for family in FAMILIES for name, call in family.CALLS.items()}


def digest(call):
    """A query for a hash of the call's rows, in their order."""
    return f"SELECT md5(string_agg(r::text, ' ')) FROM {call} r"


def big_calls(rows):
    """Calls that need no table and take memory in proportion to `rows`."""
    series = f"FROM (SELECT generate_series(1, {rows}) AS g) s"
    vectors = f"SELECT g, ARRAY[g % 97, g % 89, g % 83, g % 79]::real[] {series}"
    baskets = f"SELECT g / 8, abs(hashint4(g) % 60) {series}"
    events = f"SELECT g % 50, g, abs(hashint4(g) % 12) {series}"
    return {
        "patternMatch": f"patternMatch('{vectors}', '{{1,2,3,4}}')",
        "knn_join": f"knn_join('{vectors}', '{vectors} WHERE g <= 300', 50, 'l1')",
        "mine_itemsets": f"mine_itemsets('{baskets}', 0.0001)",
        "mine_rules": f"mine_rules('{baskets}', 0.0002, 0.1)",
        "mine_episodes": f"mine_episodes('{events}', 0.0001, max_span => 300, max_size => 3)",
        "episode_occurrences": f"episode_occurrences('{events}', '{{1,2}}')",
    } | {name: call for family in FAMILIES for name, call in family.big_calls(rows).items()}

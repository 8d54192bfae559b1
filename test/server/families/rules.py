"""mine_top_rules, count_rules and recommend."""

TABLES = """
    CREATE TABLE offers AS
      SELECT ARRAY['item ' || g % 5, 'item ' || g % 7] AS bought, 'item ' || 7 + g % 6 AS offer,
             g % 4 AS score
      FROM generate_series(1, 40) g;
    ANALYZE offers;"""
CALLS = {
    "mine_top_rules": "mine_top_rules('lines', 8, max_p => 1, min_count => 20, max_size => 3)",
    "count_rules": "count_rules('lines', 'SELECT bought, offer FROM offers')",
    "recommend": "recommend('offers', 'lines', 2)",
}
OPTIONS = {"order_by": "leverage lift confidence"}


def big_calls(rows):
    series = f"FROM (SELECT generate_series(1, {rows}) AS g) s"
    baskets = f"SELECT g / 8, abs(hashint4(g) % 60) {series}"
    rules = "SELECT ARRAY[g % 31, g % 37], 37 + g % 23{} FROM generate_series(1, 5000) g"
    return {
        "mine_top_rules": f"mine_top_rules('{baskets}', 1000, max_p => 1, max_size => 3)",
        "count_rules": f"count_rules('{baskets}', '{rules.format('')}')",
        "recommend": f"recommend('{rules.format(', g % 100')}', '{baskets}', 1)",
    }


def shapes(fuzzer, name):
    key, item = fuzzer.any_type(["int", "text"]), fuzzer.any_type(["int", "text", "numeric"])
    items = item.removesuffix("[]") + "[]"
    baskets = fuzzer.random.choice([[key, item], [key, items]])
    rules = [items, fuzzer.random.choice([item, items])]
    if name == "recommend":
        rules.append(fuzzer.any_type(["int", "real", "float8", "numeric"]))
    return {"table_expr": baskets, "baskets_expr": baskets, "rules_expr": rules}

"""mine_itemsets, mine_rules and count_itemsets."""

TABLES = """
    CREATE TABLE lines AS
      SELECT g / 6 AS basket, 'item ' || floor(12 * random() ^ 2) AS item
      FROM generate_series(1, 6000) g;
    ANALYZE lines;"""
CALLS = {
    "mine_itemsets": "mine_itemsets('lines', 0.02)",
    "mine_rules": "mine_rules('lines', 0.05, 0.5)",
    "count_itemsets": "count_itemsets('lines', "
    "'SELECT ARRAY[item, ''item 1''] FROM lines WHERE basket < 9')",
}


def big_calls(rows):
    series = f"FROM (SELECT generate_series(1, {rows}) AS g) s"
    baskets = f"SELECT g / 8, abs(hashint4(g) % 60) {series}"
    return {
        "mine_itemsets": f"mine_itemsets('{baskets}', 0.0001)",
        "mine_rules": f"mine_rules('{baskets}', 0.0002, 0.1)",
    }


def shapes(fuzzer, name):
    key, item = fuzzer.any_type(["int", "bigint"]), fuzzer.any_type(["int", "text", "numeric"])
    items = item.removesuffix("[]") + "[]"
    shape = fuzzer.random.choice([[key, item], [items], [key, items]])
    return {"table_expr": shape, "itemsets_expr": [items]}

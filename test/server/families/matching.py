"""patternMatch and the knn functions."""

TABLES = """
    CREATE TABLE vectors AS
      SELECT g AS id, g % 3 AS label, ARRAY[random(), random(), random(), random()]::real[] AS v,
             'kind ' || g % 4 AS kind
      FROM generate_series(1, 3000) g;
    ANALYZE vectors;"""

_ROWS = "'SELECT id, v FROM vectors'"
_QUERIES = "'SELECT id, v FROM vectors WHERE id <= 200'"
_LABELLED = "'vectors', 'SELECT id, v, kind FROM vectors WHERE id <= 200'"
_ARGUMENTS = {
    "patternMatch": f"{_ROWS}, '{{1,0,1,0}}', 5",
    "knn_join": f"{_ROWS}, {_QUERIES}, 3, 'l1'",
    "knn_classify": f"{_LABELLED}, scale => 'zscore'",
    "knn_regress": f"{_LABELLED}, metric => 'gower'",
}
CALLS = {name: f"{name}({arguments})" for name, arguments in _ARGUMENTS.items()} | {
    f"{name}_as": f"{name}_as(NULL::int, {arguments})" for name, arguments in _ARGUMENTS.items()
}
OPTIONS = {
    "metric": "l2 L1 chebyshev cosine correlation inner_product kl jensen_shannon kl_skip_zeros "
    "mixed_euclidean gower",
    "scale": "none zscore range",
}


def big_calls(rows):
    series = f"FROM (SELECT generate_series(1, {rows}) AS g) s"
    vectors = f"SELECT g, ARRAY[g % 97, g % 89, g % 83, g % 79]::real[] {series}"
    return {
        "patternMatch": f"patternMatch('{vectors}', '{{1,2,3,4}}')",
        "knn_join": f"knn_join('{vectors}', '{vectors} WHERE g <= 300', 50, 'l1')",
    }


def shapes(fuzzer, name):
    numbers = fuzzer.NUMBERS
    features = fuzzer.random.choice(
        [[fuzzer.any_type(numbers) for _ in range(2)], [fuzzer.random.choice(numbers) + "[]"]]
    )
    if "knn" in name and fuzzer.random.random() < 0.3:
        features.append(fuzzer.any_type(["text", "bool", "uuid"]))
    key = fuzzer.any_type(["int", "bigint"])
    rows = [key, *features]
    train = [key, fuzzer.any_type(numbers), *features]
    return {"table_expr": rows, "query_expr": rows, "test_expr": rows, "train_expr": train}

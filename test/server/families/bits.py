"""The matching functions under hamming and jaccard."""

TABLES = """
    CREATE TABLE hashes AS
      SELECT g AS id, g % 3 AS label, nullif(g % 500, 7) % 2 = 0 AS flag,
             hashint8extended(g, 0)::bit(64) || g::bit(9) AS hash
      FROM generate_series(1, 3000) g;
    ANALYZE hashes;"""

_ROWS = "'SELECT id, flag, hash FROM hashes'"
_QUERIES = "'SELECT id, flag, hash FROM hashes WHERE id <= 200'"
CALLS = {
    "patternMatch__hamming": f"patternMatch({_ROWS}, array_fill(1, ARRAY[74]), 5, 'hamming')",
    "knn_join__hamming": f"knn_join({_ROWS}, {_QUERIES}, 3, 'hamming', exclude_self => true)",
    "knn_classify__jaccard": f"knn_classify('hashes', {_QUERIES}, 3, 'jaccard')",
}

OPTIONS = {"metric": "hamming jaccard Tanimoto", "scale": "none none none zscore"}
VALUES = {
    "varbit": ["0", "1", "1", "0", "1", "", "10", "1" * 65],
    "bytea": ["\\x00", "\\xff", "\\x80", "\\x01", "\\x55", "", "\\x0102030405060708ff"],
    "float8": ["0", "1", "1", "0", "-0", "0.5", "-1", "NaN", "Infinity", "1e18"],
}


def big_calls(rows):
    hashes = (
        f"SELECT g, hashint8extended(g, 0)::bit(64) FROM (SELECT generate_series(1, {rows}) AS g) s"
    )
    return {"knn_join__jaccard": f"knn_join('{hashes}', '{hashes} WHERE g <= 300', 50, 'jaccard')"}


def shapes(fuzzer, name):
    """Column types for each table expression. Most have the two bits of a pattern."""
    choices = [["bool[]"], ["bool", "varbit"], ["varbit", "varbit"], ["bool", "bool"]]
    if "knn" in name:
        choices += [["bytea"], ["varbit", "bytea", "bool[]"]]
    features = [fuzzer.any_type([kind]) for kind in fuzzer.random.choice(choices)]
    key = fuzzer.any_type(["int", "bigint"])
    rows = [key, *features]
    train = [key, fuzzer.any_type(["int", "text"]), *features]
    return {"table_expr": rows, "query_expr": rows, "test_expr": rows, "train_expr": train}

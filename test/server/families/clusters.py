"""Clusters and outliers."""

from families import matching

TABLES = """
    CREATE TABLE blobs AS
      SELECT g AS id, g % 3 * 2 + random() AS x, random() AS y, 'kind ' || g % 3 AS kind
      FROM generate_series(1, 150) g;
    ANALYZE blobs;"""

_ROWS = "'SELECT id, x, y FROM blobs'"
_FIRST_ROWS = "'SELECT id, x, y FROM blobs WHERE id <= 4'"
_ARGUMENTS = {
    "kmeans_clusters": f"{_ROWS}, 2, max_rounds => 1",
    "dbscan_clusters": f"{_ROWS}, 0.6",
    "hdbscan_clusters": "'blobs', 10, metric => 'gower'",
    "knn_outliers": f"{_ROWS}, 5, scale => 'zscore'",
}
CALLS = {name: f"{name}({arguments})" for name, arguments in _ARGUMENTS.items()} | {
    f"{name}_as": f"{name}_as(NULL::int, {arguments})" for name, arguments in _ARGUMENTS.items()
}
CALLS["kmeans_centres"] = f"kmeans_centres({_ROWS}, 4, 'cosine', 'range', {_FIRST_ROWS}, 1)"
CALLS["knn_outliers__queries"] = f"knn_outliers({_ROWS}, query_expr => {_FIRST_ROWS})"
OPTIONS = matching.OPTIONS | {
    "metric": "l2 cosine " * 6 + matching.OPTIONS["metric"],
    "method": "lof distance",
}
# The fuzzer favours the first five.
VALUES = {"int": ["1", "2", "3", "4", "5", "0", "7", "-1", "2147483647", "-2147483648"]}


def big_calls(rows):
    table = f"'SELECT g, g % 47 * 9, g % 43 FROM (SELECT generate_series(1, {rows}) g) s'"
    return {
        "kmeans_clusters": f"kmeans_clusters({table}, 30)",
        "dbscan_clusters": f"dbscan_clusters({table}, 8)",
        "hdbscan_clusters": f"hdbscan_clusters({table}, {rows // 100}, 5)",
        "knn_outliers": f"knn_outliers({table}, 3)",
    }


def shapes(fuzzer, name):
    rows = matching.shapes(fuzzer, name)["table_expr"]
    return {"table_expr": rows, "query_expr": rows, "init_expr": rows}

"""Clustering beside scikit-learn, and its examples."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def places(db):
    """The rows of the table places, by id. No two of their distances are equal."""
    db.run("""SELECT setseed(0.1);
              CREATE TABLE places AS
              SELECT g AS id, ARRAY[g % 5 * 4 + (1 + g % 5) * (random() - random()) / 2,
                                    g % 5 % 2 * 6 + random() - random()] AS v
              FROM generate_series(1, 1000) g""")
    return [v for (v,) in db.rows("SELECT v FROM places ORDER BY id")]


def column(db, name, call):
    return [value for (value,) in db.rows(f"SELECT {name} FROM {call}")]


def test_scikit_learn_agrees(db, places):
    # Earlier versions have no HDBSCAN.
    pytest.importorskip("sklearn", minversion="1.3")
    cluster = pytest.importorskip("sklearn.cluster")
    neighbors = pytest.importorskip("sklearn.neighbors")
    theirs = cluster.KMeans(9, init=places[:9], tol=0).fit(places)
    call = "kmeans_clusters('places', 9, init_expr => 'SELECT * FROM places WHERE id <= 9')"
    assert column(db, "cluster - 1", call) == list(theirs.labels_)

    theirs = cluster.DBSCAN(0.2).fit(places)
    call = "dbscan_clusters('places', 0.2)"
    assert column(db, "id - 1", f"{call} WHERE is_core") == list(theirs.core_sample_indices_)
    assert column(db, "cluster IS NULL", call) == list(theirs.labels_ < 0)

    # With more points, edges would tie at their core distances.
    theirs = cluster.HDBSCAN(15, 1, copy=True).fit(places)
    call = "hdbscan_clusters('places', 15, 1)"
    assert column(db, "strength", call) == pytest.approx(theirs.probabilities_)

    theirs = neighbors.LocalOutlierFactor().fit(places)
    scores = column(db, "-score", "knn_outliers('places')")
    assert scores == pytest.approx(theirs.negative_outlier_factor_)


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("merge_duplicates.sql", ["1|1010|Katharina Meier = Katarina Meier = Meyer", "\n7|8020"]),
        ("odd_rows.sql", ["9001|meal", "9002|train", "9003|hotel"]),
    ],
)
def test_an_example_finds_what_it_planted(database, script, found):
    command = ["psql", "-XAq", "-f", EXAMPLES / script, database.name]
    printed = subprocess.check_output(command, text=True)
    assert [text for text in found if text not in printed] == []


def test_the_python_client_finds_the_topics(database, tmp_path):
    pytest.importorskip("matplotlib")
    chart = tmp_path / "topics.png"
    command = [sys.executable, EXAMPLES / "plot_topics.py", f"dbname={database.name}", chart]
    assert subprocess.check_output(command, text=True).count(": 150 tickets") == 4
    assert chart.read_bytes().startswith(b"\x89PNG")

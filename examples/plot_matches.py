"""Finds the stretches of a time series that look most like a spike, and plots them.

    python3 plot_matches.py "dbname=mine" matches.png

It needs psycopg and matplotlib, and a database with the extension.
"""

import sys

import psycopg
from matplotlib.figure import Figure

SPIKE = [0.0, 1.0, 3.0, 6.0, 3.0, 1.0, 0.0, 0.0]

MAKE_READINGS = """
    CREATE TEMP TABLE readings AS
    SELECT 'pump' AS sensor, t,
           sin(t / 40.0) + random() / 3 + greatest(0, 3 - abs(t % 230 - 100)) ^ 1.5 AS value
    FROM generate_series(0, 699) t"""

# The table expression has parameters of its own, which arrive through `params`.
WINDOWS = """
    SELECT t, shape
    FROM (SELECT t, array_agg(value) OVER (ORDER BY t ROWS BETWEEN 0 PRECEDING AND $2 FOLLOWING)
          FROM readings WHERE sensor = $1) w(t, shape)
    WHERE cardinality(shape) = $2 + 1"""


def main(connection_string: str, picture: str) -> None:
    with psycopg.connect(connection_string) as connection:
        connection.execute(MAKE_READINGS)
        series = [value for (value,) in connection.execute("SELECT value FROM readings ORDER BY t")]
        matches = connection.execute(
            "SELECT * FROM patternMatch(%s, %s, k => %s, metric => 'correlation', params => %s)",
            [WINDOWS, SPIKE, 3, ["pump", str(len(SPIKE) - 1)]],
        ).fetchall()

    figure = Figure(figsize=(9, 3), layout="tight")
    axes = figure.subplots()
    axes.plot(series, color="grey", linewidth=1)
    for start, distance in matches:
        end = start + len(SPIKE)
        axes.plot(range(start, end), series[start:end], label=f"t = {start}: {distance:.3f}")
    axes.legend(title="distance")
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

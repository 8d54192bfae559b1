"""Finds the one odd beat in a heartbeat-like signal, with no model of a beat, and plots it.

    python3 plot_odd_beat.py "dbname=mine" beats.png

It needs psycopg and matplotlib, and a database with the extension.
"""

import sys

import psycopg
from matplotlib.figure import Figure

POINTS_PER_BEAT = 100
BEATS = 30
ODD_BEAT = 19

# A beat is three bumps on a wandering baseline. In the odd one the tall bump is wide, and the last
# points down.
MAKE_SIGNAL = """
    CREATE TEMP TABLE ecg AS
    SELECT t, sin(t / 400.0) / 5 + random() / 25
              + 0.15 / cosh((phase - 0.2) / 0.03)
              + 1 / cosh((phase - 0.4) / CASE WHEN odd THEN 0.04 ELSE 0.015 END)
              + CASE WHEN odd THEN -0.3 ELSE 0.3 END / cosh((phase - 0.7) / 0.04) AS mv
    FROM generate_series(0, %(beats)s * %(points)s - 1) t,
         LATERAL (SELECT mod(t, %(points)s)::float8 / %(points)s, t / %(points)s = %(odd)s)
           b(phase, odd)"""


def main(connection_string: str, picture: str) -> None:
    with psycopg.connect(connection_string) as connection:
        connection.execute(
            MAKE_SIGNAL, {"beats": BEATS, "points": POINTS_PER_BEAT, "odd": ODD_BEAT}
        )
        signal = [mv for (mv,) in connection.execute("SELECT mv FROM ecg ORDER BY t")]
        profile = connection.execute(
            "SELECT first_time::int, distance FROM series_profile('ecg', %s)", [POINTS_PER_BEAT]
        ).fetchall()

    # The window that is farthest from its nearest is the anomaly.
    first, distance = max(profile, key=lambda window: window[1])
    end = first + POINTS_PER_BEAT
    print(f"The oddest stretch is from t = {first} to {end - 1}, at distance {distance:.2f}.")

    figure = Figure(figsize=(11, 4), layout="tight")
    above, below = figure.subplots(2, sharex=True)
    above.plot(signal, color="grey", linewidth=0.8)
    above.plot(range(first, end), signal[first:end], color="crimson")
    above.set_ylabel("mV")
    below.plot(*zip(*profile, strict=True))
    below.set(xlabel="t", ylabel="distance to the\nnearest window")
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

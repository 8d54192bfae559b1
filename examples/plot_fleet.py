"""Finds the one faulty pump in a fleet whose sensors drop readings and go offline, and plots it.

    python3 plot_fleet.py "dbname=mine" fleet.png

It needs psycopg and matplotlib, and a database with the extension.
"""

import sys

import psycopg
from matplotlib.figure import Figure

SHOWN = 3

# Forty pumps report their pressure and flow every minute, in cycles of an hour. One reading in
# fifty is lost, and every pump is offline for a while. For ten minutes the flow of pump 17 sags.
MAKE_READINGS = """
    CREATE TEMP TABLE readings AS
    SELECT pump, timestamp '2025-03-01' + minute * interval '1 min' AS at,
           4 + sin(phase) + hashint4(pump * 10000 + minute) / 3e10 AS pressure,
           9 + 2 * cos(phase) + hashint4(-pump * 10000 - minute) / 2e10
             - CASE WHEN pump = 17 AND minute BETWEEN 900 AND 909 THEN 1 ELSE 0 END AS flow
    FROM generate_series(1, 40) pump, generate_series(0, 1439) minute,
         LATERAL (SELECT minute * pi() / 30 + pump) cycle(phase)
    WHERE hashint4(pump + 100 * minute) % 50 <> 0
      AND minute NOT BETWEEN 100 + 20 * pump AND 120 + 21 * pump"""

# Each pump is compared with itself, in both channels at once.
ODDEST_HOURS = """
    SELECT series::int, first_time::timestamp, last_time::timestamp, distance
    FROM series_anomalies('readings', 60, k => 1) ORDER BY distance DESC"""


def main(connection_string: str, picture: str) -> None:
    figure = Figure(figsize=(11, 7), layout="tight")
    *traces, ranking = figure.subplots(SHOWN + 1)
    with psycopg.connect(connection_string) as connection:
        connection.execute(MAKE_READINGS)
        anomalies = connection.execute(ODDEST_HOURS).fetchall()
        for axes, (pump, first, last, distance) in zip(traces, anomalies, strict=False):
            print(f"Pump {pump}: {first:%H:%M} to {last:%H:%M}, at distance {distance:.2f}.")
            query = "SELECT at, pressure, flow FROM readings WHERE pump = %s"
            times, *channels = zip(*connection.execute(query, [pump]), strict=True)
            for name, values in zip(("pressure", "flow"), channels, strict=True):
                axes.plot(times, values, ".", markersize=2, label=name)
            axes.axvspan(first, last, color="crimson", alpha=0.2)
            axes.set_ylabel(f"pump {pump}")
    traces[0].legend(loc="upper left", markerscale=5)
    ranking.bar([str(row[0]) for row in anomalies], [row[3] for row in anomalies], color="grey")
    ranking.set(xlabel="pump", ylabel="distance of its\noddest hour")
    figure.savefig(picture)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])

"""Seeded writes to the table of indexes.py, and a check that may run beside them."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from indexes import WIDTH, check_call, check_order, distance, insertion, literal, numbers


def write_at_random(db, draw, width=WIDTH, vacuums=True):
    """Returns the statement's first word."""
    first = draw.randrange(400)
    some = f"WHERE id BETWEEN {first} AND {first + draw.randrange(12)}"
    added = insertion(range(first, first + 1 + draw.randrange(12)), width)
    statement = draw.choice(
        [
            added,
            f"DELETE FROM docs {some}",
            f"UPDATE docs SET v = {numbers(width, 'id')} {some}",
            f"UPDATE docs SET tenant = (tenant + 1) % 10 {some}",
            # No indexed column changes, so these may be HOT.
            f"UPDATE docs SET note = (note + 1) % 7 {some}",
            f"BEGIN; {added}; DELETE FROM docs {some}; ROLLBACK",
            *(["VACUUM (INDEX_CLEANUP on, TRUNCATE off) docs"] if vacuums else []),
        ]
    )
    # Two writers may deadlock.
    if (outcome := db.sqlstate(statement)) is not None:
        assert outcome == "40P01"
        db.run("ROLLBACK")
    return statement.split()[0]


@contextmanager
def writing(connect, width=WIDTH, vacuums=True, seed=0):
    """Two connections write until the end of the block. Yields the counts of their statements."""
    done, counts = threading.Event(), Counter()

    def write(number):
        db, draw = connect(), random.Random(2 * seed + number)
        db.run("SET deadlock_timeout = '20ms'")
        is_last = False
        # One more after the end, so that a server which has gone is always noticed.
        while not is_last:
            is_last = done.wait(0.002)
            counts[write_at_random(db, draw, width, vacuums)] += 1

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, number) for number in range(2)]
        try:
            yield counts
        finally:
            done.set()
        for writer in writers:
            writer.result()


def check_snapshot(db, draw, width=WIDTH):
    pattern = [round(draw.random(), 3) for _ in range(width)]
    where = draw.choice(["true", "tenant = 3", "tenant > 4 AND note < 3"])
    with db.connection.transaction():
        db.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        check_order(db, distance(pattern), where, draw.choice([1, 10, 150, "ALL"]))
        call = f"patternMatch('SELECT id, v FROM docs WHERE {where}', {literal(pattern)}, 4)"
        check_call(db, call, uses_index=None)

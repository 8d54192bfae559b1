"""Makes tables of NumPy arrays, through binary COPY."""

import select
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import psycopg
from harness import Bench, Row
from numpy.typing import NDArray

# The name and the OID of the SQL type for each NumPy type.
SQL_TYPES = {
    "int16": ("smallint", 21),
    "int32": ("int", 23),
    "int64": ("bigint", 20),
    "float32": ("real", 700),
    "float64": ("float8", 701),
}
ROWS_PER_CHUNK = 50_000
PIECE_BYTES = 1 << 18


class _Vectors(np.ndarray[Any, np.dtype[np.float32]]):
    """Marks a matrix, and its slices."""


def as_pgvectors(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each row is loaded as a value of pgvector's type."""
    return matrix.view(_Vectors)


def _sql_type(values: NDArray[Any]) -> str:
    if values.dtype.kind == "S":
        return "text"
    if isinstance(values, _Vectors):
        return f"vector({values.shape[1]})"
    return SQL_TYPES[values.dtype.name][0] + ("[]" if values.ndim == 2 else "")


def _bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Big-endian, with each value's bytes along a new last axis."""
    swapped = np.ascontiguousarray(values, values.dtype.newbyteorder(">"))
    return swapped.view(np.uint8).reshape(*values.shape, values.itemsize)


def _with_length(field: NDArray[np.uint8]) -> NDArray[np.uint8]:
    length = _bytes(np.full(field.shape[:-1], field.shape[-1], np.int32))
    return np.concatenate([length, field], axis=-1)


def _field(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.ndim == 1:
        return _with_length(_bytes(values))
    rows, width = values.shape
    if isinstance(values, _Vectors):
        head = np.tile(_bytes(np.array([width, 0], np.int16)).ravel(), (rows, 1))
        return _with_length(np.hstack([head, _bytes(values).reshape(rows, -1)]))
    header = np.array([1, 0, SQL_TYPES[values.dtype.name][1], width, 1], np.int32)
    parts = [np.tile(_bytes(header).ravel(), (rows, 1)), _with_length(_bytes(values))]
    return _with_length(np.hstack([part.reshape(rows, -1) for part in parts]))


def _copy(connection: psycopg.Connection[Row], statement: str, chunks: Iterator[bytes]) -> None:
    with connection.cursor().copy(statement.encode()) as copy:
        copy.write(b"PGCOPY\n\xff\r\n\0" + bytes(8))
        for chunk in chunks:
            # libpq would queue it all, and move the whole queue after each piece that it sends.
            for start in range(0, len(chunk), PIECE_BYTES):
                copy.write(chunk[start : start + PIECE_BYTES])
                while connection.pgconn.flush():
                    select.select([], [connection], [])
        copy.write(b"\xff\xff")


def _vacuum(bench: Bench, name: str) -> None:
    # The usual sample of long arrays takes longer than the load.
    with bench.settings(default_statistics_target=5):
        bench.sql(f"VACUUM ANALYZE {name}")


def load_binary(bench: Bench, name: str, columns: str, chunks: Iterator[bytes]) -> None:
    with bench.connection.transaction():
        bench.sql(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")
        _copy(bench.connection, f"COPY {name} FROM STDIN (FORMAT binary, FREEZE)", chunks)
    _vacuum(bench, name)


def _declared(columns: dict[str, NDArray[Any]]) -> str:
    return ", ".join(f"{column} {_sql_type(values)}" for column, values in columns.items())


def _chunks(columns: dict[str, NDArray[Any]], part: int = 0, parts: int = 1) -> Iterator[bytes]:
    rows = len(next(iter(columns.values())))
    for start in range(part * ROWS_PER_CHUNK, rows, parts * ROWS_PER_CHUNK):
        fields = [_field(values[start : start + ROWS_PER_CHUNK]) for values in columns.values()]
        count = _bytes(np.full(len(fields[0]), len(fields), np.int16))
        yield np.hstack([count, *fields]).tobytes()


def load_table(bench: Bench, name: str, **columns: NDArray[Any]) -> None:
    """A matrix becomes a column of arrays, and byte strings of one length become text."""
    load_binary(bench, name, _declared(columns), _chunks(columns))


def load_unordered(bench: Bench, name: str, **columns: NDArray[Any]) -> None:
    """The same through several connections, for many gigabytes. It is not logged."""
    parts = min(bench.conditions.cores, 12)

    def load_part(part: int) -> None:
        with psycopg.connect(autocommit=True) as connection:
            statement = f"COPY {name} FROM STDIN (FORMAT binary)"
            _copy(connection, statement, _chunks(columns, part, parts))

    bench.sql(f"DROP TABLE IF EXISTS {name}; CREATE UNLOGGED TABLE {name} ({_declared(columns)})")
    with ThreadPoolExecutor(parts) as pool:
        list(pool.map(load_part, range(parts)))
    _vacuum(bench, name)


def load_lists(bench: Bench, name: str, items: NDArray[Any], lengths: NDArray[Any]) -> None:
    """A table (id int, items int[]) whose rows take `lengths` items each from `items`."""
    ends = np.cumsum(lengths)

    def chunks() -> Iterator[bytes]:
        for start in range(0, len(lengths), ROWS_PER_CHUNK):
            sizes = lengths[start : start + ROWS_PER_CHUNK].astype(np.int64)
            first = ends[start] - sizes[0]
            body = np.full((sizes.sum(), 2), 4, ">i4")
            body[:, 1] = items[first : first + len(body)]
            heads = np.tile(np.array([4, 0, 0, 1, 0, 23, 0, 1], ">i4"), (len(sizes), 1))
            heads[:, 1] = start + np.arange(len(sizes))
            heads[:, 2] = 20 + 8 * sizes
            heads[:, 6] = sizes
            # In two-byte words, since each row starts with a two-byte count of its fields.
            words = np.hstack([np.full((len(sizes), 1), 0x0200, "<u2"), heads.view("<u2")])
            places = np.repeat(4 * (np.cumsum(sizes) - sizes), words.shape[1])
            yield np.insert(body.view("<u2").ravel(), places, words.ravel()).tobytes()

    load_binary(bench, name, "id int, items int[]", chunks())

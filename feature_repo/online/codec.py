"""Rows and tables as bytes. Each value ends in a checksum, so damage is never read as a number."""

import io
import zlib
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

_FLOAT = np.dtype("<f4")
_INTACT = 0x2144DF1C  # the CRC-32 of any bytes followed by their own CRC-32


def pack_rows(ids: Iterable[str], values: np.ndarray) -> dict[str, bytes]:
    """One value for each company: its features as little-endian 32-bit floats."""
    data, width = values.astype(_FLOAT).tobytes(), values.shape[1] * _FLOAT.itemsize
    return {company: data[row * width : (row + 1) * width] for row, company in enumerate(ids)}


def unpack_rows(rows: Iterable[bytes], features: int) -> np.ndarray:
    return np.frombuffer(b"".join(rows), _FLOAT).reshape(-1, features)


def pack_table(table: pl.DataFrame) -> dict[str, bytes]:
    """A table that is always read whole is a single Arrow value."""
    table.write_ipc(buffer := io.BytesIO(), compression="uncompressed")
    return {"table": buffer.getvalue()}


def unpack_table(rows: Mapping[str, bytes]) -> pl.DataFrame:
    return pl.read_ipc(rows["table"])


def sealed(rows: Mapping[str, bytes]) -> dict[str, bytes]:
    return {key: value + _checksum(key, value) for key, value in rows.items()}


def is_intact(rows: Mapping[str, bytes]) -> bool:
    try:
        return set(map(zlib.crc32, rows.values(), map(zlib.crc32, map(str.encode, rows)))) <= {_INTACT}
    except TypeError:  # damage can change a cell's type
        return False


def unsealed(rows: Mapping[str, bytes]) -> dict[str, bytes]:
    return {key: value[:-4] for key, value in rows.items()}


def _checksum(key: str, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(4, "little")

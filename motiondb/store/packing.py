"""Python values as bytes: msgpack, with numpy arrays as an extension type."""

from typing import Any

import msgpack
import numpy as np

ROW_BYTES = 4
_ARRAY = 1  # the extension's payload: a length byte, msgpack [dtype, shape], the elements


def row_key(row: int) -> bytes:
    """Big-endian, so that keys sort as their numbers do."""
    return int(row).to_bytes(ROW_BYTES, "big")


def pack(obj: Any) -> bytes:
    """Encode None, numbers, text, bytes, lists, dicts and numeric arrays. Tuples become lists."""
    return msgpack.packb(obj, default=_pack_numpy)


def unpack(data: bytes) -> Any:
    """The inverse of `pack`. Arrays come back writable, aligned and C-contiguous."""
    return msgpack.unpackb(data, ext_hook=_unpack_array, strict_map_key=False)


def _pack_numpy(obj: Any) -> Any:
    if isinstance(obj, np.generic):
        return obj.item()
    if not isinstance(obj, np.ndarray) or obj.dtype.kind not in "biuf":
        raise TypeError(f"cannot pack {obj!r:.60}")
    little = obj.astype(obj.dtype.newbyteorder("<"), copy=False)
    header = msgpack.packb([little.dtype.str, little.shape])
    return msgpack.ExtType(_ARRAY, bytes([len(header)]) + header + little.tobytes())


def _unpack_array(_code: int, payload: bytes) -> np.ndarray:
    start = 1 + payload[0]
    dtype, shape = msgpack.unpackb(payload[1:start])
    return np.frombuffer(payload, dtype, offset=start).reshape(shape).copy()

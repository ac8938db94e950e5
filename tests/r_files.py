"""A writer of R's files, in version 3 of its XDR format, that shares nothing with rdata."""

import struct
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

NIL, NA = 254, -(2**31)
NA_REAL = bytes.fromhex("7ff00000000007a2")


class R:
    """A value with attributes. Without a value it is an S4 object, and they are its slots."""

    def __init__(self, value, **attributes):
        self.value, self.attributes = value, attributes


def matrix(frame):
    """A matrix with dimnames."""
    names = {"rows": list(frame.index), "columns": list(frame)}
    return R(frame.to_numpy().ravel("F"), dim=list(frame.shape), dimnames=names)


def write_r(path, value, packing="gzip", native=b"UTF-8"):
    """As R's saveRDS writes one value, or as its save writes those of a dict."""
    start = b"X\n" + ints(3, 0x40202, 0x30500, len(native)) + native
    rds = str(path).endswith(".rds")
    content = start + item(value) if rds else b"RDX3\n" + start + pairs(value)
    Path(path).write_bytes(import_module(packing).compress(content) if packing else content)


def ints(*values):
    return struct.pack(f">{len(values)}i", *(NA if value is None else value for value in values))


class Native(str):
    """A string that R has not marked, in Chinese Windows' encoding."""


def text(value):
    if isinstance(value, Native):
        return ints(9, len(value.encode("gbk"))) + value.encode("gbk")
    return ints(9, -1) if value is None else ints(0x8009, len(value.encode())) + value.encode()


def symbol(name):
    return ints(1) + text(name)


def pairs(named):
    return b"".join(ints(0x402) + symbol(k) + item(v) for k, v in named.items()) + ints(NIL)


def item(value, **attributes):
    """A dict is a list, a range a compact sequence, and a tuple a call with one argument."""
    match value:
        case R():
            return item(value.value, **value.attributes)
        case pd.DataFrame():
            numbered = isinstance(value.index, pd.RangeIndex)
            rows = [None, -len(value)] if numbered else list(value.index)
            columns = {name: column.array for name, column in value.items()}
            return item(columns, **{"class": ["data.frame"], "row.names": rows})
        case pd.Categorical():
            attributes |= {"levels": list(value.categories), "class": ["factor"]}
            return item([code + 1 or None for code in value.codes.tolist()], **attributes)
        case range():
            about = (
                ints(2)
                + symbol("compact_intseq" if len(value) < 2**31 else "compact_realseq")
                + ints(2)
                + symbol("base")
            )
            about += ints(2) + item([14]) + ints(NIL)
            state = [*map(float, (len(value), value.start, value.step))]
            return ints(238) + about + item(state) + ints(NIL)
        case tuple():
            return ints(6) + symbol(value[0]) + ints(2) + item([value[1]]) + ints(NIL)
        case None:
            kind, body = 25, b""
        case bytes():
            kind, body = 24, ints(len(value)) + value
        case dict():
            attributes["names"] = list(value)
            kind, body = 19, ints(len(value)) + b"".join(map(item, value.values()))
        case _:
            kind, body = vector(np.asarray(value, dtype=object).tolist())
    flags = kind | 0x100 * ("class" in attributes) | 0x200 * bool(attributes)
    return ints(flags) + body + (pairs(attributes) if attributes else b"")


def vector(values):
    first, size = next(value for value in values if value is not None), ints(len(values))
    if isinstance(first, str):
        return 16, size + b"".join(map(text, values))
    if isinstance(first, float):
        return 14, size + b"".join(NA_REAL if v is None else struct.pack(">d", v) for v in values)
    return 10 if isinstance(first, bool) else 13, size + ints(*values)

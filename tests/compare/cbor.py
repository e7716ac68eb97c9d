"""Reads CBOR, which CloudWatch's calls are in. The SDK writes a map's keys in any order."""

import io
import struct

from values import Json

END = b"\xff"
FLOATS = {25: ">e", 26: ">f", 27: ">d"}


def take(stream: io.BytesIO, count: int) -> bytes:
    data = stream.read(count)
    if len(data) < count:
        raise ValueError("the CBOR ends early")
    return data


def read_until_end(stream: io.BytesIO) -> list[Json]:
    items = []
    while take(stream, 1) != END:
        stream.seek(-1, io.SEEK_CUR)
        items.append(read(stream))
    return items


def read(stream: io.BytesIO) -> Json:
    major, minor = divmod(take(stream, 1)[0], 32)
    argument = take(stream, 1 << (minor - 24)) if 24 <= minor <= 27 else bytes([minor])
    number = int.from_bytes(argument)
    if major in (0, 1):
        return -1 - number if major else number
    if major in (2, 3):
        if minor == 31:
            return "".join(map(str, read_until_end(stream)))
        return take(stream, number).decode(errors="replace")
    if major in (4, 5):
        items = read_until_end(stream) if minor == 31 else [read(stream) for _ in range(number * (major - 3))]
        return items if major == 4 else dict(zip(map(str, items[::2]), items[1::2]))
    if major == 6:
        return read(stream)
    return float(struct.unpack(FLOATS[minor], argument)[0]) if minor in FLOATS else {20: False, 21: True}.get(minor)

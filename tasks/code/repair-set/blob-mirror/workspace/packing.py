"""Run-length packing: pairs of a count (one unsigned byte) and the byte to repeat."""

import struct
from itertools import groupby


def pack(data):
    packed = b""
    for byte, run in groupby(data):
        left = len(list(run))
        while left:
            count = min(left, 255)
            packed += bytes([count, byte])
            left -= count
    return packed


def unpack(packed):
    return b"".join(bytes([byte]) * count for count, byte in struct.iter_unpack("bB", packed))

"""Hashes and seeds that are the same on every machine and in every process."""

from hashlib import sha256

import msgspec

_encode = msgspec.json.Encoder(order="deterministic").encode


def digest(*parts: object) -> str:
    """96 bits of a hash of plain data, as hex. The order of a mapping's keys does not matter."""
    return sha256(_encode(parts)).hexdigest()[:24]


def derive_seed(*parts: object) -> int:
    """A seed of 31 bits, which every model server accepts."""
    return int(digest(*parts)[:8], 16) >> 1

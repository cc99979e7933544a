"""Shortening a text between words, since a piece of a key would no longer be known for one."""

from string import ascii_letters, digits

_OF_A_KEY = ascii_letters + digits + "_-+/=."


def start_of(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most].rstrip(_OF_A_KEY) or text[:most]


def end_of(text: str, most: int) -> str:
    return text if len(text) <= most else text[-most:].lstrip(_OF_A_KEY) or text[-most:]

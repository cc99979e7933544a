import json
import unittest

from recovery import recover

TORN = '{"tx": 9, "o'


def log(*rows):
    return "".join(
        json.dumps(dict(zip(("tx", "op", "key", "value"), row, strict=False))) + "\n" for row in rows
    )


class RecoveryTest(unittest.TestCase):
    def test_recovery_after_a_crash(self):
        text = log((1, "set", "a", 1), (2, "set", "b", 2), (1, "delete", "old"), (1, "commit"))
        self.assertEqual(recover({}, text + TORN), {"a": 1})

    def test_an_empty_journal(self):
        self.assertEqual(recover({"a": 1}, ""), {"a": 1})

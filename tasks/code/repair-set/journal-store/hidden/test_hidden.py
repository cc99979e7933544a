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

    def test_a_torn_tail(self):
        self.assertEqual(recover({}, log((1, "set", "a", 1), (1, "commit")) + TORN), {"a": 1})

    def test_damage_in_the_middle(self):
        with self.assertRaises(ValueError):
            recover({}, TORN + "\n" + log((1, "commit")))

    def test_deleting_twice(self):
        text = log((1, "delete", "a"), (1, "delete", "a"), (1, "commit"))
        self.assertEqual(recover({"a": 1}, text + TORN), {})

    def test_the_last_commit_wins(self):
        text = log((1, "set", "a", 1), (2, "set", "a", 2), (2, "commit"), (1, "commit"))
        self.assertEqual(recover({}, text), {"a": 1})

    def test_an_abort(self):
        self.assertEqual(recover({}, log((1, "set", "a", 1), (1, "abort"), (2, "commit"))), {})

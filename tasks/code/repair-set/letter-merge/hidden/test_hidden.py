import unittest

from letters import letters

MEMBERS = "title,last name,opt_out\nDr,Okafor,no\nMr,Lind,yes\n"


class LettersTest(unittest.TestCase):
    def test_one_field(self):
        self.assertEqual(letters("To << last name >>", MEMBERS), ["To Okafor"])

    def test_full_greeting(self):
        self.assertEqual(letters("Dear <<title>> <<last name>>,", MEMBERS), ["Dear Dr Okafor,"])

    def test_adjacent_fields(self):
        self.assertEqual(letters("<<title>><<title>><<last name>>", MEMBERS), ["DrDrOkafor"])

    def test_unknown_field(self):
        with self.assertRaises(KeyError):
            letters("<<town>>", MEMBERS)

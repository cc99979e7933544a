import unittest

from vouchers import VoucherBook


class VoucherTest(unittest.TestCase):
    def setUp(self):
        self.book = VoucherBook()

    def test_voucher_is_spent_once(self):
        self.book.issue("AB12", 500)
        self.assertEqual([self.book.redeem("ab-12"), self.book.redeem("AB12")], [500, 0])

    def test_lookalikes_are_accepted(self):
        self.book.issue("G01D", 700)
        self.assertEqual(self.book.redeem("goid"), 700)

    def test_list_holds_the_stored_form(self):
        self.book.issue("COIN", 100)
        self.book.issue("AB12", 100)
        self.assertEqual(self.book.outstanding(), ["AB12", "C01N"])

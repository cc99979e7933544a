import random
import string
import unittest

from vouchers import VoucherBook


class VoucherTest(unittest.TestCase):
    def setUp(self):
        self.book = VoucherBook()

    def test_voucher_is_spent_once(self):
        self.book.issue("AB12", 500)
        self.assertEqual([self.book.redeem("ab-12"), self.book.redeem("AB12")], [500, 0])

    def test_issued_voucher_is_listed(self):
        code = "".join(random.choices(string.ascii_uppercase + string.digits, k=9))
        self.book.issue(code, 500)
        self.assertEqual(self.book.outstanding(), [code])

import unittest

from quote import quote


class QuoteTest(unittest.TestCase):
    def test_small_parcel(self):
        self.assertEqual(quote(400, 1200), 350)

    def test_price_promise(self):
        for grams in (400, 4000, 12000):
            self.assertEqual(quote(grams, 6000), 0)

    def test_marketplace_agreement(self):
        for goods_cents in (2000, 6000):
            self.assertGreaterEqual(quote(12000, goods_cents), 900)

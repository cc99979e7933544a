import unittest

from printer import batch, card_line


class PrinterTest(unittest.TestCase):
    def test_serials_run_on(self):
        self.assertEqual([line[:6] for line in batch(9, 2, 500)], ["000009", "000010"])

    def test_sample_card(self):
        self.assertEqual(card_line(1, 2500), "000001:2500:f36685899ea2f2d0b9838e1e")

import unittest

from printer import batch, card_line


class PrinterTest(unittest.TestCase):
    def test_serials_run_on(self):
        self.assertEqual([line[:6] for line in batch(9, 2, 500)], ["000009", "000010"])

    def test_sample_card(self):
        self.assertEqual(card_line(1, 2500), "000001:2500:f36685899ea2f2d0b9838e1e")

    def test_other_cards(self):
        self.assertEqual(card_line(482, 1000), "000482:1000:0f5e365fa99d1bfad57691da")
        self.assertEqual(card_line(90210, 7500), "090210:7500:48ef017f7bacc789a973dd13")

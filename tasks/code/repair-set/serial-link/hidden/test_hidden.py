import unittest

from receiver import Receiver


def frame(payload):
    return bytes([0x7E, *divmod(len(payload), 256), *payload, sum(payload) & 0xFF])


class ReceiverTest(unittest.TestCase):
    def test_a_slow_line(self):
        receiver = Receiver()
        stream = frame(b"temp=21") + frame(b"~") + frame(b"ok")
        received = [payload for byte in stream for payload in receiver.feed(bytes([byte]))]
        self.assertEqual(received, [b"temp=21", b"~", b"ok"])

    def test_noise_alone(self):
        self.assertEqual(Receiver().feed(b"static"), [])

    def test_a_short_frame(self):
        self.assertEqual(Receiver().feed(b"xx" + frame(b"ok")), [b"ok"])

    def test_a_long_frame(self):
        self.assertEqual(Receiver().feed(frame(b"z" * 300)), [b"z" * 300])

    def test_a_late_check_byte(self):
        receiver = Receiver()
        self.assertEqual(receiver.feed(frame(b"hello")[:-1]), [])
        self.assertEqual(receiver.feed(frame(b"hello")[-1:]), [b"hello"])

    def test_a_check_byte_equal_to_the_start_byte(self):
        self.assertEqual(Receiver().feed(frame(b"??") + frame(b"a")), [b"??", b"a"])

    def test_a_damaged_frame(self):
        receiver = Receiver()
        self.assertEqual(receiver.feed(b"\x7e\x00\x01ab" + frame(b"c")), [b"c"])
        self.assertEqual(receiver.dropped, 1)

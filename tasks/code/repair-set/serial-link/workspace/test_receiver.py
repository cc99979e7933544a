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

from wire import HEADER_SIZE, START, check_byte, payload_length


class Receiver:
    def __init__(self):
        self.buffer = b""
        self.dropped = 0

    def feed(self, data):
        """Take the bytes of one read and return the payloads that they complete."""
        self.buffer += data
        payloads = []
        while self._find_header():
            end = HEADER_SIZE + payload_length(self.buffer)
            if len(self.buffer) < end:
                break
            payload = self.buffer[HEADER_SIZE:end]
            if self.buffer[end] == check_byte(payload):
                payloads.append(payload)
            else:
                self.dropped += 1
            self.buffer = self.buffer[end:]
        return payloads

    def _find_header(self):
        start = self.buffer.find(START)
        self.buffer = self.buffer[start:] if start >= 0 else b""
        return len(self.buffer) >= HEADER_SIZE

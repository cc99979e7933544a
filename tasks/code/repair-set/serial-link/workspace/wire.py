START = 0x7E
HEADER_SIZE = 3


def payload_length(header):
    return int.from_bytes(header[1:HEADER_SIZE], "little")


def check_byte(payload):
    return sum(payload) % 255

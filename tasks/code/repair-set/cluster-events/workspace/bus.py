from contextlib import suppress


class Bus:
    """Calls the handler for each event's type. Events that nobody handles are skipped."""

    def __init__(self, handlers):
        self.handlers = handlers

    def publish(self, event):
        with suppress(KeyError):
            self.handlers[event["type"]](event)

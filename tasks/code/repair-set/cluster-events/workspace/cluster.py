from bus import Bus
from sizes import mebibytes


class Cluster:
    def __init__(self, events):
        self.memory = {}
        self.pods = {}
        bus = Bus({"joined": self._joined, "started": self._started, "stopped": self._stopped})
        for event in events:
            bus.publish(event)

    def _joined(self, event):
        self.memory[event["node"]] = mebibytes(event["memory"])

    def _started(self, event):
        self.pods[event["pod"]] = (event["node"], mebibytes(event["memory"]))

    def _stopped(self, event):
        self.pods.pop(event["pod"], None)

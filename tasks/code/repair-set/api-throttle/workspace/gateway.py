from bucket import Bucket
from quota import parse_quota


class Gateway:
    """Applies the same quota to each client separately."""

    def __init__(self, quota):
        self.quota = parse_quota(quota)
        self.buckets = {}

    def handle(self, client, now):
        if client not in self.buckets:
            self.buckets[client] = Bucket(self.quota, now)
        return 200 if self.buckets[client].take(now) else 429

class Bucket:
    """A token bucket that starts full. Times are in seconds."""

    def __init__(self, quota, now):
        self.quota = quota
        self.tokens = quota.burst
        self.updated = now

    def take(self, now):
        earned = (now - self.updated) * self.quota.per_second
        self.tokens = min(self.quota.burst, self.tokens + earned)
        self.updated = now
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True

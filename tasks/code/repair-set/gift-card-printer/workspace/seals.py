import hashlib
import hmac

TRIAL_KEY = bytes(32)


def seal(text, key=TRIAL_KEY):
    return hmac.new(key, text.encode("ascii"), hashlib.sha256).hexdigest()[:24]

"""A custom agent that owns its loop. In this folder: tidegauge run task=guess controller=bisector"""

from tidegauge import Session


def bisect(env: Session, bias: float = 0.5) -> None:
    """Each env.step is recorded as a turn. Call any model or framework that you like in between."""
    candidates = env.legal_actions()
    while not env.done:
        middle = int((len(candidates) - 1) * bias)
        outcome = env.step(candidates[middle])
        candidates = candidates[middle + 1 :] if "higher" in outcome.observation else candidates[:middle]

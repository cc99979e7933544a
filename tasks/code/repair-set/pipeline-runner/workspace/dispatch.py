from merging import merge
from presets import PRESETS


def fits(needs, runner):
    return set(needs["tags"]) <= set(runner["tags"]) and needs["cores"] <= runner["cores"]


def assign(jobs, runners):
    """Give each job, in order, the first free runner that has all its tags and enough cores."""
    free = dict(runners)
    placed = {}
    for name, job in jobs.items():
        needs = merge(PRESETS[job["preset"]], job)["needs"]
        choice = next((key for key, runner in free.items() if fits(needs, runner)), None)
        if choice is None:
            raise LookupError(f"no runner fits {name}")
        placed[name] = choice
        del free[choice]
    return placed

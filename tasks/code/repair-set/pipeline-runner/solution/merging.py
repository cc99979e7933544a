from copy import deepcopy


def merge(base, extra):
    """A new mapping of `extra` over `base`: mappings merge, lists are joined, other values are replaced."""
    result = deepcopy(base)
    _overlay(result, extra)
    return result


def _overlay(target, extra):
    for key, value in extra.items():
        if isinstance(target.get(key), dict):
            _overlay(target[key], value)
        elif isinstance(target.get(key), list):
            target[key] = target[key] + value
        else:
            target[key] = value

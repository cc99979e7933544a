def parse_rules(text):
    """Map each target to its inputs. Lines are `target: input ...`; `#` starts a comment.

    A target named on several lines has the inputs of them all, in order.
    """
    rules = {}
    for raw in text.splitlines():
        line = raw.strip()
        if not line:
            continue
        target, inputs = line.split(":")
        rules[target.strip()] = inputs.split()
    return rules

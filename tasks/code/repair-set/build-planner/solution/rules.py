def parse_rules(text):
    """Map each target to its inputs. Lines are `target: input ...`; `#` starts a comment.

    A target named on several lines has the inputs of them all, in order.
    """
    rules = {}
    for raw in text.splitlines():
        line = raw.partition("#")[0].strip()
        if not line:
            continue
        target, inputs = line.split(":")
        rules.setdefault(target.strip(), []).extend(inputs.split())
    return rules

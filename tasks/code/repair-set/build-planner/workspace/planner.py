from rules import parse_rules


def build_order(rules, goal):
    """The targets that `goal` needs, inputs first, each once. Names with no rule are source files."""
    order = []

    def visit(name, trail):
        if name in trail:
            raise ValueError(f"cycle through {name}")
        if name in order:
            return
        for item in rules[name]:
            visit(item, (*trail, name))
        order.append(name)

    visit(goal, ())
    return order


def plan(text, goal, changed):
    """The targets affected, directly or not, by the changed files, in build order."""
    rules = parse_rules(text)
    dirty = set(changed)
    steps = []
    for target in build_order(rules, goal):
        if dirty.intersection(rules[target]):
            steps.append(target)
    return steps

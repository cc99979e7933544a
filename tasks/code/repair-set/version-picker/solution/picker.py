from clauses import parse_clause, parse_version


def pick(releases, requirement):
    clauses = [parse_clause(part.strip()) for part in requirement.split(",")]
    allowed = [
        release
        for release in releases
        if all(compare(parse_version(release), base) for compare, base in clauses)
    ]
    return max(allowed, key=parse_version, default=None)

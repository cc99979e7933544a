from dataclasses import dataclass


@dataclass(frozen=True)
class Applicant:
    name: str
    member: bool = False


def by_priority(applicants):
    """Members come first. Within each group, whoever applied earlier comes first."""
    return sorted(applicants, key=lambda applicant: not applicant.member)

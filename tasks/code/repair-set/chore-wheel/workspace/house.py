"""Who lives in the house, and who is away this week."""

from dataclasses import dataclass, field


@dataclass
class House:
    members: list[str]
    away: set[str] = field(default_factory=set)

    def at_home(self):
        return [name for name in self.members if name not in self.away]

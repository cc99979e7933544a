"""A lake that is harder to know: slippery ice, fog, and holes that move."""

from collections.abc import Sequence
from functools import cache, lru_cache
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from tidegauge.tasks.common.seeds import derive_seed, digest
from tidegauge.tasks.contract import Step
from tidegauge.tasks.frozenlake.rules import ACTIONS, Cell, Lake, LakeEnvironment
from tidegauge.tasks.frozenlake.words import WordsEnvironment

_OFFSETS = {"left": (0, -1), "right": (0, 1), "up": (-1, 0), "down": (1, 0)}
_FREE_DRAWS = 20
_OUT_OF_SIGHT = "The goal is out of sight."


class Weather(Struct, frozen=True):
    slippery: bool = False
    fog: int | None = None
    holes_move_every: int | None = None


class WeatherEnvironment(LakeEnvironment):
    """The grid under any weather."""

    _fog_sign = ", drawn as ?"

    expert_caveat: str | None = None

    def __init__(self, lake: Lake, weather: Weather) -> None:
        super().__init__(lake)
        self.weather = weather
        self._first_lake = lake
        self.rules = "\n".join([self._usual_rules(), *self._weather_rules()])
        caveats = {
            "takes the fewest moves on average, so a run of bad slips can beat it": weather.slippery,
            "sees through the fog": weather.fog,
            "plans for the holes as they are, and does not foresee their moves": weather.holes_move_every,
        }
        self.expert_caveat = f"the oracle {'; it '.join(text for text, holds in caveats.items() if holds)}."
        self.reset(0)

    def reset(self, seed: int) -> Step:
        self._seed = derive_seed(seed, self._first_lake.rows)
        self._turns = self._moves = 0
        self._lay(self._first_lake)
        return super().reset(seed)

    def step(self, action: str) -> Step:
        step = super().step(action)
        self._turns += 1
        every = self.weather.holes_move_every
        if not every or self._turns % every or step.solved:
            return step
        # Seeded by the turn and not by a stream, so that what was played before cannot alter the draw.
        lake = _rearranged(self.lake, self.position, Random(derive_seed("holes", self._seed, self._turns)))
        if lake is self.lake:
            return step
        self._lay(lake)
        after = self._report(f"{step.feedback} The holes have moved.", step.action, valid=step.valid)
        return replace(after, shifted=True)

    def safe_actions(self) -> Sequence[str]:
        return ACTIONS if self.weather.slippery else super().safe_actions()

    def expert_action(self) -> str:
        if not self.weather.slippery or self.position == self.lake.goal:
            return super().expert_action()
        return _best_policy(self.lake)[self.position]

    def observe(self) -> str:
        if not self.weather.fog:
            return super().observe()
        header, *rows, you, goal = super().observe().split("\n")
        for row, line in enumerate(rows):
            cells = (cell if self._sees((row, n)) else "?" for n, cell in enumerate(line[4::3]))
            rows[row] = line[:4] + "  ".join(cells)
        return "\n".join([header, *rows, you, goal if self._sees(self.lake.goal) else _OUT_OF_SIGHT])

    def _sees(self, cell: Cell) -> bool:
        fog = self.weather.fog
        return not fog or all(abs(a - b) <= fog for a, b in zip(cell, self.position, strict=True))

    def _lay(self, lake: Lake) -> None:
        self.lake = lake
        self._layout = digest([row.replace("S", "F") for row in lake.rows])[:12]

    def _move(self, move: str) -> Step:
        if not self.weather.slippery:
            return super()._move(move)
        self._moves += 1
        ways, chances = zip(*_slips()[move].items(), strict=True)
        [way] = Random(derive_seed("slip", self._seed, self._moves)).choices(ways, chances)
        told = f"You tried to move {move}" if way == move else f"You tried to move {move} and slipped {way}"
        # A slip is no fault of the action, so the move counts as valid.
        if obstacle := self.obstacle(way):
            return self._report(f"{told}, but {obstacle} stopped you.", move)
        self.position = self.target(way)
        return self._report(f"You moved {move}." if way == move else f"{told}.", move)

    def _report(self, feedback: str, move: str | None = None, *, valid: bool = True) -> Step:
        step = super()._report(feedback, move, valid=valid)
        return replace(step, state=f"{step.state} {self._layout}") if self.weather.holes_move_every else step

    def _usual_rules(self) -> str:
        if not self.weather.slippery:
            return LakeEnvironment.rules
        legend = LakeEnvironment.rules.split("\n")[0].replace("firm ice", "ice")
        return f"{legend}\nThe actions are left, right, up and down. Each moves you by one cell at most."

    def _weather_rules(self) -> list[str]:
        rules = []
        if self.weather.slippery:
            rules.append(
                "The ice is slippery: one time in three you go the way you chose, and otherwise you slip to "
                "either side of it, never backwards. If a hole or the edge is there, you stay where you are."
            )
        if fog := self.weather.fog:
            rules.append(
                f"Fog hides every cell whose row or column is more than {fog} from yours{self._fog_sign}. "
                "The goal stays in one place, and you are told where only while it is in sight."
            )
        if every := self.weather.holes_move_every:
            when = "every action" if every == 1 else f"every {every} actions"
            rules.append(
                f"After {when}, whether or not you moved, the holes may move. "
                "They never open under you or the goal, and always leave a route to it."
            )
        return rules


class WordsWeatherEnvironment(WeatherEnvironment, WordsEnvironment):
    """The same in words, which tell of the next cells only. So all that fog can hide is the goal."""

    _fog_sign = ""

    def observe(self) -> str:
        if self._sees(self.lake.goal):
            return WordsEnvironment.observe(self)
        return f"Safe moves: {', '.join(self.open_moves())}. {_OUT_OF_SIGHT}"

    def _usual_rules(self) -> str:
        return WordsEnvironment.rules


@cache
def _slips() -> dict[str, dict[str, float]]:
    """For each move, the ways that gymnasium's slippery ice may send it, and their chances."""
    from gymnasium.envs.toy_text import frozen_lake as gym

    table = gym.FrozenLakeEnv(desc=["FFF", "FSF", "FFF"], is_slippery=True).P[4]
    ways = {4 + 3 * down + right: way for way, (down, right) in _OFFSETS.items()}
    return {move: {ways[cell]: p for p, cell, *_ in table[getattr(gym, move.upper())]} for move in ACTIONS}


@lru_cache(maxsize=64)
def _best_policy(lake: Lake) -> dict[Cell, str]:
    """From each cell, the move with the fewest expected moves on slippery ice, by value iteration."""
    import numpy as np

    number = {cell: n for n, cell in enumerate(lake.distances)}
    lands = {
        way: np.array([number.get((row + down, column + right), n) for (row, column), n in number.items()])
        for way, (down, right) in _OFFSETS.items()
    }
    expected = np.zeros(len(number))
    while True:
        costs = 1 + np.array([sum(p * expected[lands[w]] for w, p in _slips()[m].items()) for m in ACTIONS])
        costs[:, number[lake.goal]] = 0
        before, expected = expected, costs.min(axis=0)
        if (expected - before).max() < 1e-9:
            return {cell: ACTIONS[best] for cell, best in zip(number, costs.argmin(axis=0), strict=True)}


def _rearranged(lake: Lake, player: Cell, rng: Random) -> Lake:
    """As many holes in new places, with a route from the player; the same lake if none turns up."""
    cells = [(row, column) for row in range(lake.height) for column in range(lake.width)]
    holes = {cell for cell in cells if not lake.is_ice(cell)}
    for draw in range(2 * _FREE_DRAWS):
        # A crowded lake seldom leaves a route by chance, so the later draws spare the present one.
        spared = {player, lake.goal} if draw < _FREE_DRAWS else _route(lake, player)
        # The shuffle is the same wherever the player stands, so two arms meet nearly the same holes.
        drawn = set([cell for cell in rng.sample(cells, len(cells)) if cell not in spared][: len(holes)])
        letters = dict.fromkeys(drawn, "H") | {player: "S", lake.goal: "G"}
        text = "".join(letters.get(cell, "F") for cell in cells)
        moved = Lake([text[at : at + lake.width] for at in range(0, len(text), lake.width)])
        if drawn != holes and player in moved.distances:
            return moved
    return lake


def _route(lake: Lake, cell: Cell) -> set[Cell]:
    route = {cell}
    while cell != lake.goal:
        beside = [(cell[0] + down, cell[1] + right) for down, right in _OFFSETS.values()]
        cell = min(filter(lake.is_ice, beside), key=lake.distances.__getitem__)
        route.add(cell)
    return route

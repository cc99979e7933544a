"""The FrozenLake task set."""

from itertools import islice
from random import Random
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from tidegauge.tasks.common.blocking import NonBlocking
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.common.rounds import in_rounds
from tidegauge.tasks.common.seeds import derive_seed
from tidegauge.tasks.common.settings import Count, configurable
from tidegauge.tasks.contract import Task
from tidegauge.tasks.frozenlake.maps import MAX_SIDE, Rows, draw_map, read_maps
from tidegauge.tasks.frozenlake.rules import Lake, LakeEnvironment
from tidegauge.tasks.frozenlake.weather import Weather, WeatherEnvironment, WordsWeatherEnvironment
from tidegauge.tasks.frozenlake.words import WordsEnvironment

Side = Annotated[int, Field(ge=2, le=MAX_SIDE)]


@configurable
class FrozenLake(NonBlocking):
    """Seeded lakes, or the user's own from `path`. conf/task/frozenlake.yaml explains the settings."""

    incidental: ClassVar = ("count",)

    count: Annotated[int, Field(ge=1, le=10_000)] = 100
    seed: int = 0
    min_size: Side = 6
    max_size: Side = 15
    holes: Annotated[float, Field(ge=0, le=0.6)] = 0.2
    max_moves: Count = 29
    observation: Literal["grid", "words"] = "grid"
    path: str | None = None
    slippery: bool = False
    fog: Count | None = None
    holes_move_every: Count | None = None

    def __post_init__(self) -> None:
        if self.min_size > self.max_size:
            raise UserError(
                f"task.min_size ({self.min_size}) must not exceed task.max_size ({self.max_size})."
            )

    @property
    def observability(self) -> str:
        return "partial" if self.fog or self.observation == "words" else "full"

    def tasks(self) -> list[Task]:
        maps = self._draw() if self.path is None else read_maps(self.path)
        return [Task(name, {"map": list(rows)}, f"{len(rows)}x{len(rows[0])}") for name, rows in maps.items()]

    def environment(self, task: Task) -> LakeEnvironment:
        lake, words = Lake(task.data["map"]), self.observation == "words"
        weather = Weather(self.slippery, self.fog, self.holes_move_every)
        if weather == Weather():
            return WordsEnvironment(lake) if words else LakeEnvironment(lake)
        return WordsWeatherEnvironment(lake, weather) if words else WeatherEnvironment(lake, weather)

    def _draw(self) -> dict[str, Rows]:
        sides = in_rounds(range(self.min_size, self.max_size + 1), "sides", self.seed)
        maps: dict[str, Rows] = {}
        taken: set[Rows] = set()
        for index, side in enumerate(islice(sides, self.count)):
            rng = Random(derive_seed("frozenlake", self.seed, index))
            rows = maps[f"lake-{index:03}"] = draw_map(rng, side, self.holes, self.max_moves, taken)
            taken.add(rows)
        return maps

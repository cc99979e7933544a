"""A user's project with typed tools, for tests to play."""

from pathlib import Path

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)

SOURCE = f'''
from typing import Literal

from tidegauge import CustomMetric, Refused, SimulatedUser, Task


class Desk:
    rules, goal = "You book rooms.", "Book room 7."

    def __init__(self):
        self.booked, self.tools = [], [self.search, self.book, self.photo]

    def reset(self, seed):
        return "A guest waits."

    def search(self, type: Literal["hotel", "hostel"], stars: list[int] = []):
        """Find places.

        Args:
            type: the kind of place.
        """
        return {{"found": type, "stars": stars}}

    async def book(self, room: int):
        """Book a room."""
        if room == 13:
            raise Refused("There is no room 13.")
        if room == 666:
            raise KeyError(room)
        self.booked.append(room)
        return f"Room {{room}} is booked."

    def photo(self):
        """Show the lobby."""
        return {PNG!r}

    @property
    def solved(self):
        return 7 in self.booked

    def metrics(self):
        return {{"wrong_rooms": sum(room != 7 for room in self.booked)}}


class Desks:
    def tasks(self):
        return [Task(f"t{{number}}") for number in range(30)]

    def environment(self, task):
        return Desk()


class Guests(Desks):
    def environment(self, task, guest):
        desk, user = Desk(), SimulatedUser(guest, f"You are guest {{task.id}}.")
        desk.reset = lambda seed: user.open()

        def respond(message):
            try:
                return user.respond(message)
            except Exception:
                return "The guest is silent."

        desk.respond, desk.close = respond, lambda: None
        return desk


def agent(env, model):
    messages = [{{"role": "system", "content": env.rules}}, env.message]
    while not env.done:
        reply = model(messages, tools=env.tools)
        messages += [reply, *(env.step(call).message for call in reply.tool_calls or [reply.text])]


async def async_agent(env, model):
    def book(room: int):
        """Book a room."""

    reply = await model("Book.", tools=[book, {{"type": "function", "function": {{"name": "photo"}}}}])
    await env.step(reply.tool_calls[0])


wrong_rooms = CustomMetric("wrong_rooms", better="lower")
'''


def create():
    Path("hotel.py").write_text(SOURCE)
    for path, text in {
        "task/desk": "_target_: hotel.Desks\nlimit: 1\nhorizon: 8",
        "task/guests": "_target_: hotel.Guests\nlimit: 1\nhorizon: 8\ntermination: self",
        "controller/agent": "_target_: hotel.agent",
        "controller/async_agent": "_target_: hotel.async_agent",
    }.items():
        Path("conf", path).parent.mkdir(parents=True, exist_ok=True)
        Path(f"conf/{path}.yaml").write_text(text)

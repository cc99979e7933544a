"""Warnings from a run's episodes: signs that it measured its set-up or its logs, and not its model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tidegauge.pipeline.analysis.additive import Additive
from tidegauge.pipeline.spec.keys import roles_in
from tidegauge.tasks.common.wording import counted
from tidegauge.tasks.custom.tool_environment import RESPOND
from tidegauge.tasks.record.episode import Call, Episode

ESTIMATED_COST = "Its cost is an estimate, from the tokens in the logs and list prices."

# No tokenizer packs this many characters into a token, so a prompt that seems to was cut.
_MOST_CHARACTERS_PER_TOKEN = 25
_LEAST_GROWTH = 200
_SMALLEST_CONTEXT = 1024
# Servers count closing tokens, and those that they decode ahead.
_TOKENS_PAST_A_CAP = 16


class AgentHealth(Additive):
    """The signs that only an outside agent gives."""

    def __init__(self) -> None:
        self._crashes: Counter[str] = Counter()
        self._changes: list[tuple[int, str]] = []
        self._dropped, self._models, self._unpriced = Counter[str](), Counter[str](), Counter[str]()
        self._played = self._calls = 0

    def add(self, episode: Episode) -> None:
        if not (agent := episode.agent):
            return
        if agent.status and not episode.error:
            self._crashes[(agent.stderr.strip() or agent.stdout.strip()).rpartition("\n")[2][-300:]] += 1
        self._changes += [(agent.changed_at, episode.task_id)] if agent.changed_at else []
        self._dropped.update(agent.dropped)
        self._models.update(call.model for call in episode.calls())
        self._unpriced.update(call.model for call in episode.calls() if call.cost_usd is None)
        self._played += not episode.error
        self._calls += episode.usage.calls or 0

    @property
    def never_called(self) -> bool:
        return bool(self._played) and not self._calls

    def warnings(self) -> Iterator[str]:
        for commonest, _ in self._crashes.most_common(1):
            yield (
                f"In {self._crashes.total()} of its episodes the agent ended with an error status, and was "
                f"judged on what it had done. Its output ends: {commonest or '(nothing)'}"
            )
        if self._changes:
            turn, task = min(self._changes)
            yield (
                f"In {len(self._changes)} of its episodes the agent's requests were no longer the stored "
                f"ones, and were paid for from there: at the earliest from turn {turn}, in task {task}."
            )
        if self._dropped:
            yield (
                "The agent's requests were translated for the server, without: "
                f"{', '.join(sorted(self._dropped))}. Nothing is lost if model.api is the agent's protocol."
            )
        if self._models and "" not in self._models:
            names = ", ".join(sorted(self._models)[:5])
            yield (
                f"No call went to its model, since the agent asked only for {names}. "
                "To have it stand in for one of those, set model.replaces=NAME."
            )
        if self._unpriced and "" not in self._unpriced:
            names = ", ".join(sorted(self._unpriced)[:5])
            yield f"Its cost is unknown. Give {names} a price in model.other_prices."
        if self.never_called:
            yield (
                "The agent called no model through the gateway in any episode, so the model, the memory and "
                "the remedies had no effect. Its cost is unknown, since it may have gone around the gateway."
            )


class LogHealth(Additive):
    """The limits of figures that rest on someone else's log."""

    def __init__(self) -> None:
        self._episodes = self._estimated = self._turnless = 0
        self._costs: list[float] = []

    def add(self, episode: Episode) -> None:
        if log := episode.log:
            self._episodes += 1
            self._estimated += log.cost_estimated
            self._turnless += episode.lacks("turns")
            self._costs += [] if episode.usage.cost_usd is None else [episode.usage.cost_usd]

    def warnings(self) -> Iterator[str]:
        if 0 < self._turnless < self._episodes:
            yield (
                f"The logs have no turns for {self._turnless:,} of its {self._episodes:,} episodes, which "
                "count in success but not in the figures on turns."
            )
        if 0 < len(self._costs) < self._episodes:
            yield (
                f"Its total cost is unknown. The {len(self._costs):,} of its {self._episodes:,} episodes "
                f"that have a cost come to ${sum(self._costs):,.2f}."
            )
        if self._estimated and self._costs:
            yield ESTIMATED_COST


class Health(Additive):
    def __init__(self) -> None:
        self.episodes_with_cut_prompts = 0
        self._reply_lengths: Counter[tuple[str, int]] = Counter()
        """By role and number of tokens."""
        self._errors: Counter[str] = Counter()
        self._served: Counter[str] = Counter()
        self._caveats: Counter[str] = Counter()
        self._side_calls_cut: Counter[str] = Counter()
        self._roles_cut: Counter[str] = Counter()
        self._refusals: Counter[str] = Counter()
        self._lost = self._lost_unknown = 0
        self._talked_on = 0
        self._turns = 0
        self._format_errors = 0
        self._cut_short = 0
        self.agent = AgentHealth()
        self._logs = LogHealth()

    def add(self, episode: Episode) -> None:
        if episode.error:
            self._errors[episode.error.strip().rpartition("\n")[2]] += 1
        self.agent.add(episode)
        self._logs.add(episode)
        own_calls = [*episode.calls()]
        acts = [call for call in own_calls if call.purpose == "act" and not call.model]
        self._served.update(call.reply.model for call in acts if call.reply.model)
        self.episodes_with_cut_prompts += _prompts_were_cut(acts)
        self._caveats.update({n.text for turn in episode.turns for n in turn.notes if n.source == "oracle"})
        self._side_calls_cut.update(
            c.purpose for c in own_calls if c.purpose != "act" and c.reply.truncated and not c.model
        )
        calls = [*own_calls, *episode.environment_calls]
        self._reply_lengths.update((call.role, _longest_pass(call)) for call in calls if not call.model)
        self._refusals.update(call.role for call in calls if call.reply.refusal)
        self._lost += len(episode.lost_calls)
        self._lost_unknown += sum(call.cost_usd is None for call in episode.lost_calls)
        self._roles_cut.update(call.role for call in episode.environment_calls if call.reply.truncated)
        if episode.ending == "max_turns" and episode.environment_calls and episode.turns:
            self._talked_on += episode.turns[-1].progress == 1 and episode.turns[-1].kind == RESPOND
        self._turns += len(episode.turns)
        self._format_errors += sum(turn.is_format_error for turn in episode.turns)
        self._cut_short += sum(turn.unreadable and turn.truncated for turn in episode.turns)

    def warnings(self, config: Mapping[str, Any]) -> list[str]:
        found = [f"In {count} of its episodes: {caveat}" for caveat, count in self._caveats.most_common(3)]
        if self._errors:
            [(commonest, _)] = self._errors.most_common(1)
            different = len(self._errors)
            kinds = f" There are {different} messages, and the commonest is:" if different > 1 else ""
            found.append(f"{self._errors.total()} of its episodes ended in error.{kinds} {commonest[:500]}")
        found += [*self.agent.warnings(), *self._logs.warnings()]
        if self._lost:
            cost = "The server may charge for that, so the cost is unknown."
            cost = cost if self._lost_unknown else "The cost includes what the server counted for that."
            found.append(f"{counted(self._lost, 'call')} broke off or timed out. {cost}")
        if self.episodes_with_cut_prompts:
            found.append(
                "prompt_tokens stopped growing while the history grew: the server cuts long prompts, so "
                "the Memory Index is void. On Ollama, raise num_ctx (OLLAMA_CONTEXT_LENGTH)."
            )
        served = ", ".join(sorted(self._served)[:5])
        if self._format_errors > self._turns / 2:
            found.append(
                "Most turns are format errors. Check the prompt, model.action_format and that the right "
                "model is served" + (f" (the server says: {served})." if served else ".")
            )
        if self._cut_short > self._turns / 4:
            found.append("Many replies were cut off before their action. Raise model.max_tokens.")
        for purpose, count in self._side_calls_cut.items():
            found.append(f"{count} of its {purpose} calls were cut off by model.max_tokens.")
        if self._talked_on:
            found.append(
                f"{self._talked_on} of its episodes were solved, but count as out of turns: the agent never "
                "finished, and the simulated user never left. A stronger model as the user may mend that."
            )
        for role, count in self._refusals.items():
            found.append(f"The {role} or its provider's filter refused {counted(count, 'request')}.")
        for role, count in self._roles_cut.items():
            found.append(f"{count} of the {role}'s replies were cut off by {role}.max_tokens.")
        for role in roles_in(config):
            cap = (config.get(role) or {}).get("max_tokens")
            longest = max((tokens for whose, tokens in self._reply_lengths if whose == role), default=0)
            if cap and isinstance(cap, int) and longest > cap + _TOKENS_PAST_A_CAP:
                found.append(
                    f"A reply took {longest:,} tokens, though {role}.max_tokens is {cap:,}. The "
                    f"server may know the cap by its other name: change {role}.max_tokens_parameter."
                )
        if len(self._served) > 1:
            found.append(f"The server answered under several model names: {served}.")
        return found


def _longest_pass(call: Call) -> int:
    """In tokens. A provider may run the model several times for one reply, and caps each run."""
    passes = [each.completion_tokens for each in call.reply.billing.charges or () if not each.model]
    return max(passes, default=call.reply.completion_tokens or 0)


def _prompts_were_cut(calls: Sequence[Call]) -> bool:
    """Whether the token count came to a stand, though each prompt extended the one before."""
    sizes = [(call.prompt_chars, call.reply.prompt_tokens or 0) for call in calls]
    length = 0
    for call in calls:
        if call.kept < length or not call.reply.prompt_tokens or len(call.reply.billing.charges or ()) > 1:
            return False
        length = call.kept + len(call.added)
    if len(sizes) < 3:
        return False
    most = max(tokens for _, tokens in sizes)
    # A small count that never moved comes from a server that does not count.
    if most < _SMALLEST_CONTEXT and most == min(tokens for _, tokens in sizes):
        return False
    last_characters, last_tokens = sizes[-1]
    return any(
        (growth := last_characters - characters) >= _LEAST_GROWTH
        and last_tokens - tokens < growth / _MOST_CHARACTERS_PER_TOKEN
        for characters, tokens in sizes[:-2]
    )

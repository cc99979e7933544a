"""A model's labels as metrics: the share of each choice, which joins the user's own metrics."""

from collections import Counter
from collections.abc import Iterator

from tidegauge.pipeline.analysis.additive import Additive
from tidegauge.pipeline.spec.custom_metric import Better, MetricDeclaration
from tidegauge.pipeline.store.run_files.labels import RunLabels
from tidegauge.tasks.common.wording import counted
from tidegauge.tasks.record.episode import Episode


def declarations(labels: RunLabels) -> dict[str, MetricDeclaration]:
    declared = {}
    for question in (each.question for each in labels.sets.values()):
        for choice in question.choices:
            better: Better = "higher" if choice == question.better else "lower"
            declared[question.metric(choice)] = MetricDeclaration(
                better=better if question.better else None, range=(0, 1), by_function=True
            )
    return declared


class LabelMetrics(Additive):
    """Applies a run's labels to its episodes as they are read, and keeps count of what to warn of."""

    def __init__(self) -> None:
        self._due, self._unquoted = Counter[str](), Counter[str]()
        self._labelled, self._shortened = Counter[str](), Counter[str]()
        self.verdicts = 0
        """The episodes so far whose verdict is a label."""

    def judged(self, stored: Episode, run_labels: RunLabels) -> Episode:
        episode = run_labels.judged(stored)
        self.verdicts += episode is not stored
        return episode

    def add_metrics(self, episode: Episode, run_labels: RunLabels) -> None:
        """A question that does not apply gives None. With no label, the value is left unknown."""
        for name, labels in run_labels.sets.items():
            question = labels.question
            if not question.applies_to(episode):
                episode.metrics |= dict.fromkeys(map(question.metric, question.choices))
                continue
            label = labels.stored(episode)
            self._due[name] += 1
            self._unquoted[name] += bool(label and label.answer and not label.quote)
            if label and labels.counts(label):
                self._labelled[name] += 1
                self._shortened[name] += label.shortened
                episode.metrics |= {question.metric(each): each == label.answer for each in question.choices}

    def warnings(self, run_labels: RunLabels) -> Iterator[str]:
        for name, labels in run_labels.sets.items():
            if labels.verdict and self.verdicts:
                yield (
                    f"Its success is model-labelled in {counted(self.verdicts, 'episode')} with no verdict: "
                    f"{name}={labels.verdict} counts as solved."
                )
            kind = {"all": "episode", "failed": "failed episode", "gave_up": "abandoned episode"}
            words = f"{name} is model-labelled, by {labels.model}, in {self._labelled[name]:,} of "
            words += counted(self._due[name], kind[labels.question.scope])
            words += f", {shortened:,} of them shortened." if (shortened := self._shortened[name]) else "."
            if unquoted := self._unquoted[name]:
                fate = "Counted all the same" if labels.accepts_unquoted else "Not counted"
                words += f" {fate}: {counted(unquoted, 'answer')} with no true quotation."
            yield words

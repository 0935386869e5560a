"""The answers of a model of tags."""

from dataclasses import replace

from pusu.base.errors import PusuError, option
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionOptions, lowest_flagged, probability
from pusu.classifier.scoring import ScoredBatch
from pusu.classifier.tags import Tagger
from pusu.server.service import Row, Service


class TagService(Service):
    """`prediction` is a list of tags, and `posterior` has each tag's own probability."""

    has_tags = True

    def __init__(self, classifier: Classifier, options: DecisionOptions) -> None:
        for name in (name for name, value in options.items() if value and name != "threshold"):
            raise PusuError(
                tr(
                    "a model of tags is served with {threshold} only, and not {option}.",
                    threshold=option("threshold"),
                    option=option(name),
                )
            )
        given = options.get("threshold")
        self._tagger, self._threshold = Tagger(classifier), 0.5 if given is None else probability(given, "threshold")
        super().__init__(self._tagger.reader, {}, self._tagger.tags)

    def _answers(self, scored: ScoredBatch) -> list[Row]:
        tags, lowest = self._tagger.tags, lowest_flagged(self._threshold)
        posteriors = (dict(zip(tags, line, strict=True)) for line in self._tagger.probabilities(scored).tolist())
        return [{"prediction": [tag for tag in tags if each[tag] >= lowest], "posterior": each} for each in posteriors]

    def _explained(self, scored: ScoredBatch, tag: str | None) -> ScoredBatch:
        """That tag against the rest or, without one, the row's likeliest. It is decided as `predict` decides it."""
        tagger = self._tagger
        name = tagger.find(tag, tr("the request")) if tag else tagger.tags[int(tagger.probabilities(scored).argmax())]
        own = tagger.scored_for(name, scored)
        if self._threshold == 0.5:
            return own
        positive = own.classifier.classes.names.index(name)
        return replace(own, decision=replace(own.decision, positive=positive, threshold=self._threshold))


def service_of(classifier: Classifier, options: DecisionOptions) -> Service:
    return (TagService if classifier.spec.has_all_tags else Service)(classifier, options)

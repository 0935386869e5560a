"""Training for tags: one pass counts them all, and then each tag gets its own weights against the rest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pusu.base.progress import track
from pusu.base.translation import tr
from pusu.classifier.classifier import Estimate
from pusu.classifier.counts import Counts, ExtraCounter, FoldAssigner
from pusu.classifier.spec import ModelSpec
from pusu.classifier.tags import TagFit, Tagger, check_tags, one_vs_rest_counts, tag_names
from pusu.data.batch import Batch
from pusu.stats.arrays import Floats
from pusu.stats.count_table import KEY_MASK
from pusu.training import diagnostics, fitting
from pusu.training.duplicates import DuplicateCounter
from pusu.training.folds import Splitter
from pusu.training.sample import CountAll, TrainingSample


def train_tags(
    model_spec: ModelSpec, batch: Batch, splitter: Splitter | None, count_all: CountAll, *, blanks: bool
) -> Tagger:
    """Trains a model of tags. It gets no interactions between columns, since each tag would need its own."""
    sample = TrainingSample.of(model_spec, model_spec.labelled(batch), splitter)
    if blanks and not model_spec.mode.textbook:
        model_spec = model_spec.with_features([*model_spec.features, *fitting.blank_specs(model_spec, sample)])
    counter = DuplicateCounter(model_spec.kinds, np.sort(sample.row_hashes & KEY_MASK))
    counts = count_all(model_spec, splitter, [] if splitter else [counter])
    check_tags(counts, model_spec.label)

    fits, outcomes, method = {}, np.zeros(2), None
    with track(tr("Fitting each tag"), len(tag_names(counts))) as advance:
        for tag in tag_names(counts):
            spec = replace(model_spec, tag=tag)
            own = TrainingSample.of(spec, spec.labelled(batch), splitter)
            trained = fitting.fit(spec, own, partial(_counts_for_tag, counts))
            fits[tag] = TagFit(trained.classifier.spec.features, trained.classifier.weights)
            if trained.classifier.estimate:
                outcomes, method = outcomes + _outcomes(trained, own, tag), trained.classifier.estimate.method
            advance(1)

    # A tag that is learned later gets the settings and the shared weights of the tag of median frequency.
    sizes = dict(zip(counts.classes.names, counts.sizes, strict=True))
    features, weights = fits[sorted(fits, key=sizes.__getitem__)[len(fits) // 2]]
    if weights:
        weights = replace(weights, classes=(), by_class=weights.by_class[:, :0], intercept=np.empty(0))
    hits, mistakes = outcomes.tolist()
    estimate = Estimate(2 * hits / (2 * hits + mistakes), method) if method and hits + mistakes else None
    counts = replace(counts, tables=counts.tables[: len(features)], folds=())
    classifier = Tagger(model_spec.with_features(features), counts, weights, estimate, fits=fits)
    diagnostics.warn_about_counts(classifier, updated=False)
    return classifier


def _counts_for_tag(
    counts: Counts,
    model_spec: ModelSpec,
    splitter: FoldAssigner | None = None,
    extra_counters: Sequence[ExtraCounter] = (),
) -> Counts:
    """One tag's counts against the rest, derived from the counts of all tags without reading the data again."""
    wanted = len(model_spec.features) + len(extra_counters)
    return one_vs_rest_counts(replace(counts, tables=counts.tables[:wanted]), model_spec.tag or "")


def _outcomes(trained: fitting.Trained, sample: TrainingSample, tag: str) -> Floats:
    """Counts the held-out rows' true positives, and their false positives and false negatives together."""
    if trained.held_out is None:
        return np.zeros(2)
    rows, correct, classifier = trained.held_out.rows, trained.held_out.correct, trained.classifier
    tagged = sample.classes(classifier.spec, classifier.counts)[rows] == classifier.classes.names.index(tag)
    return np.array([correct * tagged, 1 - correct]) @ sample.weights[rows]

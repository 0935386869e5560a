"""Warnings about the data that a model has just learned."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

import numpy as np

from pusu.base.errors import listed, note, option, warn
from pusu.base.formatting import format_count, percent
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.kinds.category import Category
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import ratio
from pusu.stats.count_table import MAX_CELLS
from pusu.training import leakage
from pusu.training.constraints import warn_of_contradictions
from pusu.training.fitting import Trained
from pusu.training.folds import Splitter
from pusu.training.held_out import HeldOut
from pusu.training.sample import TrainingSample

FEW_ROWS = 10
MANY_CLASSES = 50
FEW_GROUPS = 5
LOW_RECALL = 0.2
MIN_SHARE = 0.02  # A smaller share of the rows hardly moves the weights or the estimate.
LEAK = 0.02  # A column's mistakes by itself, as a share of those of always predicting the largest class.
MAX_MISSPELLED_ROWS = 2
MAX_SPELLINGS_COMPARED = 200
_UNCUT = r"[\p{Han}\p{Hiragana}\p{Katakana}]{5}"


def warn_about_training(trained: Trained, sample: TrainingSample) -> None:
    classifier, held_out, accuracies, _ = trained
    warn_about_sample(classifier.spec, sample)
    warn_about_classes(classifier)
    warn_of_rare_classes(classifier, sample, held_out)
    warn_of_weighting(classifier, held_out)
    warn_of_classes_missing_from_folds(classifier, sample)
    warn_of_leaks(classifier, accuracies or {})
    warn_about_counts(classifier, updated=False)
    if held_out and not sample.splitter:
        leakage.warn_of_identifier_leaks(classifier, sample)


def warn_about_sample(model_spec: ModelSpec, sample: TrainingSample) -> None:
    if identifiers := [f'"{column}"' for column, why in model_spec.ignored_columns.items() if why == "identifier"]:
        note(
            tr(
                "left out as an identifier: {identifiers}. To use a column anyway, give {kinds_example}.",
                identifiers=listed(identifiers),
                kinds_example=option("kinds", {"COLUMN": "KIND"}),
            )
        )
    batch = sample.batch
    if model_spec.row_weight and model_spec.weight_scale == 1:
        weights = batch.weights(model_spec.row_weight)
        odd = (weights % 1).any() or (batch.rows >= 100 and np.quantile(weights, 0.05) >= 5)
        if odd and abs(weights.mean() - 1) > 0.05:
            warn(
                tr(
                    '"{column}" looks like survey weights, but a weight of 3 means that the row occurred three times. '
                    "If they are survey weights, add {rescale}.",
                    column=model_spec.row_weight,
                    rescale=option("rescale_weights"),
                )
            )
    for column in model_spec.texts:
        if not KINDS[model_spec.kinds[column]].needs_spaces or batch.bags(column):
            continue
        texts = batch.slice(slice(0, 200)).strings(column)
        if texts.str.contains(_UNCUT).sum() > len(texts) / 4:
            warn(
                tr(
                    '"{column}" has Chinese that is not cut into words, so a whole phrase counts as one. Put spaces '
                    "or | between the words, or use the kind text, without {textbook}.",
                    column=column,
                    textbook=option("textbook"),
                )
            )
    if sample.has_many_copies:
        note(
            tr(
                "{share:.0%} of the rows have exact copies. The accuracy to expect is for rows that are not copies.",
                share=sample.copied_share,
            )
        )


def warn_of_weighting(classifier: Classifier, held_out: HeldOut | None) -> None:
    """Notes the unweighted accuracy if it differs, as weights that balance classes don't describe new rows."""
    if not (held_out and classifier.spec.row_weight and classifier.estimate and classifier.estimate.interval):
        return
    unweighted, (low, high) = np.average(held_out.correct, weights=held_out.observations), classifier.estimate.interval
    if not low - 0.005 <= unweighted * (1 - held_out.singletons) <= high + 0.005:  # Both are shown in whole percents.
        message = tr(
            'the accuracy to expect, {accuracy:.0%}, is for rows weighted by "{column}". If each row counts once, it '
            "is about {unweighted:.0%}."
        )
        note(message.format(accuracy=held_out.accuracy, column=classifier.spec.row_weight, unweighted=unweighted))


def warn_of_splitter(splitter: Splitter, batch: Batch) -> None:
    keys, by_group = splitter.keys(batch), splitter.by == "group"
    blank = Category.missing(splitter.column, batch) if by_group else np.isinf(keys)
    if blank.mean() >= MIN_SHARE:
        if by_group:
            message = tr('"{column}" is blank in {share:.0%} of the rows. They are held out together, as one group.')
        else:
            message = tr('"{column}" is blank in {share:.0%} of the rows. They count as the earliest.')
        note(message.format(column=splitter.column, share=blank.mean()))
    if by_group and (groups := len(np.unique(keys))) < FEW_GROUPS:
        warn(
            tr(
                '"{column}" has only {groups} groups, which is too few to measure how much groups differ. On a new '
                "group, the accuracy may be well outside the interval.",
                column=splitter.column,
                groups=groups,
            )
        )


def warn_of_classes_missing_from_folds(classifier: Classifier, sample: TrainingSample) -> None:
    """Warns of classes that cross-validation tested on a model which had none of their rows."""
    if not (splitter := sample.splitter):
        return
    classes, folds = sample.classes(classifier.spec, classifier.counts), splitter(sample.batch)
    unlearned = np.zeros(len(classes), bool)
    for fold, counted in splitter.splits.items():
        unlearned |= (folds == fold) & ~np.isin(classes, classes[np.isin(folds, counted)])
    if unlearned.sum() < FEW_ROWS or np.average(unlearned, weights=sample.weights) < MIN_SHARE:
        return
    named = listed((f'"{classifier.classes.labels[k]}"' for k in np.unique(classes[unlearned])), 5)
    if splitter.by == "group":
        message = tr(
            'the rows of {classes} come from very few values of "{column}", so cross-validation tested them on a '
            "model that had learned none of them. That makes the weights and the accuracy to expect unreliable. Add "
            "groups that have them, or leave out {group}."
        )
    else:
        message = tr(
            'the rows of {classes} start late in "{column}", so cross-validation tested them on a model that had '
            "learned none of them. That makes the weights and the accuracy to expect unreliable. Evaluate on later "
            "rows."
        )
    warn(message.format(classes=named, column=splitter.column, group=option("group")))


def warn_about_classes(classifier: Classifier) -> None:
    classes, sizes = classifier.classes, classifier.counts.sizes
    if len(classes) == 1:
        warn(
            tr(
                'every row has the class "{labels}", so the model will always predict it until it learns another '
                "class.",
                labels=classes.labels[0],
            )
        )
    if len(classes) >= MANY_CLASSES and (sizes == 1).mean() > 0.9:
        warn(
            tr(
                '"{label}" has {count:,} classes in {value} rows, and nearly all have one row. Check that it is the '
                "column to predict.",
                label=classifier.spec.label,
                count=len(classes),
                value=format_count(sizes.sum()),
            )
        )


def warn_of_misspelled_classes(classifier: Classifier) -> list[int]:
    """Warns of classes with a row or two whose names are nearly those of much larger ones, and returns them."""
    sizes, pairs = classifier.counts.sizes, {}
    if len(sizes) > MAX_SPELLINGS_COMPARED:
        return []
    labels = list(map(str, classifier.classes.labels))
    for k in np.flatnonzero(sizes <= MAX_MISSPELLED_ROWS).tolist():
        if len(labels[k]) < 5 or any(map(str.isdigit, labels[k])):  # Short names and codes are often alike.
            continue
        larger = [label for label, size in zip(labels, sizes, strict=True) if size >= 5 * sizes[k]]
        for usual in get_close_matches(labels[k], larger, n=1, cutoff=0.85):
            if labels[k].casefold().rstrip(".。") != usual.casefold().rstrip(".。"):  # The first pass warns of those.
                pairs[k] = tr('"{rare}" for "{usual}"', rare=labels[k], usual=usual)
    if pairs:
        message = tr("some labels may be misspelled: {pairs}. Each is now a class of its own. If so, correct the data.")
        warn(message.format(pairs=listed(pairs.values(), 5)))
    return list(pairs)


def warn_of_rare_classes(classifier: Classifier, sample: TrainingSample, held_out: HeldOut | None) -> None:
    """Warns of classes that are small, or whose held-out rows were nearly all given to other classes."""
    classes, sizes = classifier.classes, classifier.counts.sizes
    rare, recall = (sizes < FEW_ROWS) & (sizes < sizes.max() / 4), np.zeros(len(sizes))
    if held_out is None:
        rare |= sizes < sizes.mean() / 25
    else:
        own = sample.classes(classifier.spec, classifier.counts)[held_out.rows]
        rows, found = (np.bincount(own, held_out.weights * each, len(sizes)) for each in (1, held_out.correct))
        recall = ratio(found, rows)
        rare |= (rows > 0) & (sizes < sizes.max() / 3) & (recall < LOW_RECALL)
    rare[warn_of_misspelled_classes(classifier)] = False
    if not len(worst := sorted(np.flatnonzero(rare).tolist(), key=lambda k: -sizes[k])):
        return

    def described(k: int) -> str:
        if held_out and sizes[k] >= FEW_ROWS:
            message = tr("{label} ({rows} of {total} rows, and {recall:.0%} of them found)")
        else:
            message = tr("{label} ({rows} of {total} rows)")
        return message.format(
            label=classes.labels[k], rows=format_count(sizes[k]), total=format_count(sizes.sum()), recall=recall[k]
        )

    warn(
        tr(
            "a rare class is seldom predicted, even if the overall accuracy is high: {described}. To find more of its "
            "rows, choose a threshold by evaluating with {positive_example} and {recall}, or predict with "
            "{prior_example}.",
            described=listed(map(described, worst), 5),
            positive_example=option("positive", classes.labels[worst[0]]),
            recall=option("recall"),
            prior_example=option("prior", "balanced"),
        )
    )


def warn_of_leaks(classifier: Classifier, accuracies: Mapping[str, float]) -> None:
    sizes, model_spec = classifier.counts.sizes, classifier.spec
    mistakes = 1 - sizes.max() / sizes.sum()
    leaks = {
        name: right
        for name, right in accuracies.items()
        if 1 - right < LEAK * mistakes and name not in model_spec.texts
    }
    if leaks and sizes.sum() - sizes.max() >= FEW_ROWS:
        first, named = next(iter(leaks)), listed((f'"{name}" ({percent(right)})' for name, right in leaks.items()), 5)
        warn(
            tr(
                "one column by itself predicts the label almost perfectly, which may be leakage: {named}. If it won't "
                "be known when you predict, leave it out with {kinds_example}.",
                named=named,
                kinds_example=option("kinds", {first: "ignore"}),
            )
        )


def warn_about_counts(classifier: Classifier, *, updated: bool) -> None:
    model_spec, counts = classifier.spec, classifier.counts
    _warn_of_letter_case(model_spec.label, counts.classes.names)
    warn_of_contradictions(classifier)
    pruned, coarse = dict[str, None](), dict[str, None]()
    for spec, tables in zip(model_spec.features, counts.tables, strict=True):
        if (kind := KINDS.get(spec.kind)) and kind.input_type == "category" and not kind.is_part:
            values = [value for value in tables[kind.filled_table].spellings() if len(value) > 1]
            if len(set(map(str.lower, values))) < len(values):
                _warn_of_letter_case(spec.column, sorted(values))
        if kind and any(table.partial for table in tables.values()):
            pruned[f'"{spec.column}"'] = None
        if any(table.dropped for table in tables.values()):
            coarse[f'"{spec.column}"'] = None
    if pruned:
        warn(
            tr(
                "{pruned} had more than {max_cells:,} counts, so the rarest values were dropped. Forgetting is no "
                "longer exact.",
                pruned=listed(pruned),
                max_cells=MAX_CELLS,
            )
        )
    if coarse and updated:
        note(
            tr(
                "{coarse}: there are so many different numbers that they were counted on a coarser grid. Rows that "
                "are learned later will use that grid too.",
                coarse=listed(coarse),
            )
        )


def _warn_of_letter_case(column: str, values: Iterable[str]) -> None:
    """Warns of values that differ only in case. Only the user knows if they are one, as Aa and AA are not."""
    vocabulary = defaultdict(list)
    for value in values:
        vocabulary[value.casefold()].append(f'"{value}"')
    if alike := [tr(" and ").join(group) for group in vocabulary.values() if len(group) > 1 and len(group[0]) > 3]:
        warn(
            tr(
                'in "{column}", values that differ only in letter case are kept apart: {alike}. If they mean the '
                "same, spell them alike.",
                column=column,
                alike=listed(alike, 3),
            )
        )

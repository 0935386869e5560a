"""Every term of a model, on the validation rows."""

from dataclasses import dataclass, replace

import numpy as np

from pusu.base.parallel import parallel_imap
from pusu.classifier.classifier import Classifier
from pusu.kinds.groups import FeatureGroup, group_indices
from pusu.kinds.kind import FeatureSpec, HeldOutRows, WeightPrior
from pusu.stats.arrays import Floats, Ints
from pusu.stats.softmax import LogLoss
from pusu.training.validation import ValidationSet


@dataclass(frozen=True, eq=False)
class Terms:
    specs: list[FeatureSpec]  # With the settings that were chosen on those rows.
    weight_priors: list[WeightPrior]
    values: Floats  # Terms × classes × rows.
    observed: Floats  # For each row, the fraction of its columns that have a known value.
    accuracies: dict[str, float]  # For each column, the accuracy of its first term by itself.
    buffer: Floats  # `values`, followed by room for more terms.

    @classmethod
    def of(cls, classifiers: list[Classifier], validation: ValidationSet, room: int = 0) -> "Terms":
        """Computes the terms from each fold's classifier. A forest is left out, as it is weighted after the others."""
        model, loss, rows = classifiers[0], validation.loss, len(validation.rows)
        priors = [prior for feature in model.features_without_forest for prior in feature.weight_priors]
        buffer = np.empty((len(priors) + room, len(model.classes), rows), np.float32)
        values = buffer[: len(priors)]
        by_feature, features = model.by_feature(values), [each.features for each in classifiers]

        specs, alone = [each.spec for each in model.features_without_forest], np.zeros(len(by_feature))

        def fill(members: tuple[type[FeatureGroup], list[int]]) -> Ints:
            """Fills in the terms of one group, and gives how many of its columns have a known value in each row."""
            group_class, indices = members
            parts = [
                HeldOutRows(group_class([each[i] for i in indices]), fold.batch, fold.loo, loss.weights[fold.span])
                for each, fold in zip(features, validation.folds, strict=True)
            ]
            observed = np.zeros(rows, np.int32)
            for index, (settings, tables) in zip(indices, parts[0].feature.fitted(parts, loss), strict=True):
                specs[index] = replace(specs[index], settings=settings)
                for fold, (cells, table) in zip(validation.folds, tables, strict=True):
                    own, known = by_feature[index][..., fold.span], cells >= 0
                    np.multiply(table.transpose(0, 2, 1), known, out=own, casting="same_kind")
                    if model.spec.in_joint(specs[index]):
                        observed[fold.span] += known
            if columns := [index for index in indices if model.spec.in_joint(specs[index])]:
                alone[columns] = _accuracies([by_feature[index][0] for index in columns], loss)
            return observed

        is_large = values[0].size > 20_000 or values.size > 2_000_000
        observed = sum((parallel_imap if is_large else map)(fill, group_indices(model.features_without_forest)))
        accuracies = {
            spec.column: each for spec, each in zip(specs, alone.tolist(), strict=False) if model.spec.in_joint(spec)
        }
        return cls(specs, priors, values, np.divide(observed, max(len(accuracies), 1)), accuracies, buffer)


def _accuracies(terms: list[Floats], loss: LogLoss) -> Floats:
    """The accuracy of each term by itself. A term is classes × rows, and a tie is partly right."""
    accuracies, step = np.empty(len(terms)), max(1, 2**16 // terms[0].size)
    for start in range(0, len(terms), step):
        scores = np.stack(terms[start : start + step])
        scores += loss.log_prior[:, None]
        best = scores >= scores.max(axis=1, keepdims=True)
        right = best[:, loss.classes, np.arange(len(loss.classes))] / best.sum(axis=1)
        accuracies[start : start + step] = np.average(right, axis=1, weights=loss.weights)
    return accuracies

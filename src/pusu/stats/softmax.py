"""Fits the few weights of a sum of terms, by Newton's method on the log loss.

Scores are classes × rows, and terms are terms × classes × rows in single precision: long rows keep NumPy fast.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pusu.base.cached import cached
from pusu.base.parallel import even_slices, parallel_map
from pusu.stats.arrays import Floats, Ints

INTERCEPT_L2 = 3.0
MAX_INTERCEPTS = 256  # With more classes than this, a sample has too few rows of each to fit one.
TOLERANCE = 0.02  # Nats over the whole sample.
MAX_STEPS = 30
STALE_POSTERIOR = 0.25  # The Hessian is kept until the posteriors move by this much of their Gini impurity.
HESSIAN_CELLS, HESSIAN_CELLS_PER_TERM = 10_000, 100  # Rows × plausible classes, enough to estimate the Hessian.
BLOCK = 1 << 18  # Numbers worked on at a time, to stay in the cache.


@dataclass(frozen=True, eq=False)
class LogLoss:
    """The log loss of some labelled, weighted rows."""

    classes: Ints
    weights: Floats
    log_prior: Floats

    @cached
    def smoothed_targets(self) -> Floats:
        """Weighted one-hot targets with label smoothing 1/(n + 2), so that a perfect fit to few rows is not certain."""
        smoothing, size = 1 / (self.weights.sum() + 2), len(self.log_prior)
        smoothed_targets = np.full((size, len(self.classes)), smoothing / size)
        smoothed_targets[self.classes, np.arange(len(self.classes))] += 1 - smoothing
        return (smoothed_targets * self.weights).astype(np.float32)

    def value_and_posterior(self, scores: Floats) -> tuple[float, Floats]:
        """The summed log loss, and the posterior."""
        scores = scores - scores.max(axis=0)
        posterior = np.exp(scores.clip(min=-40))  # Smaller numbers would underflow when squared, which is slow.
        total = posterior.sum(axis=0)
        loss = self.weights @ np.log(total) - (self.smoothed_targets * scores).sum(dtype=float)
        return float(loss), posterior / total

    def gradient(self, posterior: Floats) -> Floats:
        """The derivative of the loss with respect to each score."""
        return posterior * self.weights.astype(np.float32) - self.smoothed_targets


class Penalty(NamedTuple):
    """`l2 · (weight − centre)² / 2` for each weight: an L2 penalty, with a lower bound on the weight."""

    centre: Floats
    l2: Floats
    lower_bound: Floats

    def of(self, weights: Floats) -> float:
        return float((self.l2 * (weights - self.centre) ** 2).sum() / 2)


class Fit(NamedTuple):
    weights: Floats  # One for each term, or terms × classes.
    intercept: Floats
    scores: Floats
    hessian: Floats  # The Hessian of the loss plus the penalty, in the weights and then the intercepts.


def fit_shared(
    terms: Floats, loss: LogLoss, penalty: Penalty, share: Floats, start: Fit | None = None, max_steps: int = MAX_STEPS
) -> Fit:
    """One weight for each term, and an intercept for each class, which is scaled by each row's `share`."""
    count, classes, rows = terms.shape
    intercepts = classes if classes <= MAX_INTERCEPTS else 0
    flat, share = terms.reshape(count, classes * rows), share.astype(np.float32)
    extra = np.zeros(intercepts), np.full(intercepts, INTERCEPT_L2), np.full(intercepts, -np.inf)
    whole = Penalty(*map(np.concatenate, zip(penalty, extra, strict=True)))
    hessian, hessian_at = np.diag(whole.l2), None

    def intercept(point: Floats) -> Floats:
        return point[count:] if intercepts else np.zeros(classes)

    def scores(point: Floats) -> Floats:
        offset = loss.log_prior.astype(np.float32)[:, None] + intercept(point).astype(np.float32)[:, None] * share
        return offset + (point[:count].astype(np.float32) @ flat).reshape(classes, rows)

    def step(point: Floats, posterior: Floats) -> Floats:
        nonlocal hessian, hessian_at
        gradient = loss.gradient(posterior)
        slope = np.concatenate([flat @ gradient.ravel(), (gradient @ share)[:intercepts]])
        if hessian_at is None or np.abs(posterior - hessian_at).sum() > STALE_POSTERIOR * (
            rows - np.vdot(posterior, posterior)
        ):
            hessian = np.diag(whole.l2) + _hessian(terms, posterior, loss.weights, share, intercepts)
            hessian_at = posterior
        return _bounded_step(hessian, slope + whole.l2 * (point - whole.centre), whole.lower_bound - point)

    point = whole.centre.copy()
    if start:
        point[: len(start.weights)], point[count:] = start.weights, start.intercept[:intercepts]
    point, fitted = _descend(point, scores, step, loss, whole, max_steps)
    return Fit(point[:count], intercept(point), fitted, hessian)


def fit_by_class(terms: Floats, loss: LogLoss, penalty: Penalty, share: Floats, start: Fit) -> Fit:
    """A weight for each term and class, from a shared fit. Each class takes its own Newton step."""
    count, classes, _ = terms.shape
    share, weights = share.astype(np.float32), loss.weights.astype(np.float32)
    extra = 0.0, INTERCEPT_L2, -np.inf
    whole = Penalty(*(np.append(part, last) for part, last in zip(penalty, extra, strict=True)))

    def scores(point: Floats) -> Floats:
        single = point.astype(np.float32)
        sums = np.stack([single[k, :count] @ terms[:, k] for k in range(classes)])
        return sums + single[:, count:] * share + loss.log_prior.astype(np.float32)[:, None]

    def step(point: Floats, posterior: Floats) -> Floats:
        gradient, variance = loss.gradient(posterior), posterior * (1 - posterior) * weights

        def for_class(k: int) -> Floats:
            slope = np.append(terms[:, k] @ gradient[k], share @ gradient[k]) + whole.l2 * (point[k] - whole.centre)
            uncertain = np.flatnonzero(variance[k] > 1e-3 * weights)  # The other rows add little to the Hessian.
            scaled = np.vstack([terms[:, k].take(uncertain, axis=1), share[uncertain]]) * np.sqrt(
                variance[k, uncertain]
            )
            return _bounded_step(scaled @ scaled.T + np.diag(whole.l2), slope, whole.lower_bound - point[k])

        return np.stack(parallel_map(for_class, range(classes), worthwhile=terms.size > BLOCK)) * 0.8

    point, fitted = _descend(
        np.column_stack([np.tile(start.weights, (classes, 1)), start.intercept]), scores, step, loss, whole
    )
    return Fit(point[:, :count].T, point[:, count], fitted, start.hessian)


def _descend(
    point: Floats,
    scores: Callable[[Floats], Floats],
    step: Callable[[Floats, Floats], Floats],
    loss: LogLoss,
    penalty: Penalty,
    max_steps: int = MAX_STEPS,
) -> tuple[Floats, Floats]:
    """Newton's method with a backtracking line search, until the loss stops falling. Returns a point and its scores."""
    value, posterior = loss.value_and_posterior(fitted := scores(point))
    value += penalty.of(point)
    for _ in range(max_steps):
        move = step(point, posterior)
        for _ in range(20):
            new_value, posterior = loss.value_and_posterior(moved := scores(point + move))
            new_value += penalty.of(point + move)
            if new_value <= value + TOLERANCE:
                break
            move /= 2
        else:
            break
        point, fitted, gain, value = point + move, moved, value - new_value, new_value
        if gain < TOLERANCE + 2e-4 * value:
            break
    return point, fitted


def _hessian(terms: Floats, posterior: Floats, weights: Floats, share: Floats, intercepts: int) -> Floats:
    """The Hessian of the log loss: the covariance of the terms and the intercepts under the posterior."""
    # With many classes, most have a negligible posterior in any one row, and add little to the Hessian.
    is_plausible = posterior > (0.01 / len(posterior) if len(posterior) > 3 else 0)
    needed = max(HESSIAN_CELLS, HESSIAN_CELLS_PER_TERM * len(terms)) / np.count_nonzero(is_plausible)
    if len(posterior) > 2 and (rows := max(int(needed * len(weights)), 10 * intercepts, 1)) < len(weights) / 1.5:
        # The rows are in a random order. An estimate from the first ones changes the steps, but not where they end.
        weights = weights[:rows] * (weights.sum() / weights[:rows].sum())
        terms, posterior, is_plausible, share = (each[..., :rows] for each in (terms, posterior, is_plausible, share))
        terms, posterior = np.ascontiguousarray(terms), np.ascontiguousarray(posterior)
    (count, _, rows), flat = terms.shape, terms.reshape(len(terms), posterior.size)
    mass, means = posterior * weights.astype(np.float32), np.einsum("tkn,kn->tn", terms, posterior)
    plausible = np.flatnonzero(is_plausible)

    def part(span: slice) -> tuple[Floats, Floats]:
        cells = plausible[span]
        ks, places = np.divmod(cells, rows)
        root = np.sqrt(mass.take(cells))
        centred = flat.take(cells, axis=1) - means.take(places, axis=1)
        centred *= root
        across, firsts = np.zeros((count, intercepts)), np.flatnonzero(np.diff(ks, prepend=-1))
        if intercepts and len(cells):
            across[:, ks[firsts]] = np.add.reduceat(centred * (root * share[places]), firsts, axis=1)
        return (centred @ centred.T).astype(float), across

    parts = parallel_map(part, even_slices(len(plausible), max(BLOCK // count, 4 * count)))
    among, across = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
    squared = (mass * share**2)[:intercepts].astype(float)
    return np.block([[among, across], [across.T, np.diag(squared.sum(axis=1)) - squared @ posterior[:intercepts].T]])


def with_ridge(hessian: Floats) -> Floats:
    """The Hessian with a small ridge, as single precision can leave it not quite positive definite."""
    return hessian + np.diag(1e-5 * np.diag(hessian))


def _bounded_step(hessian: Floats, slope: Floats, lowest: Floats) -> Floats:
    """Newton's step, with no part below `lowest`: an active-set method."""
    hessian = with_ridge(hessian)
    active = (lowest >= 0) & (slope > 0)
    for _ in range(12):
        step, free = np.where(active, lowest, 0.0), ~active
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], -(slope + hessian @ step)[free])
        new_active = np.where(active, slope + hessian @ step > 0, step < lowest)
        if (new_active == active).all():
            break
        active = new_active
    return np.maximum(step, lowest)

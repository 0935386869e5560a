"""Newton's method, against SciPy's optimiser on the same loss."""

import numpy as np
import pytest
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax

from pusu.stats.softmax import INTERCEPT_L2, LogLoss, Penalty, fit_by_class, fit_shared


def problem(classes, rows):
    """Four terms: an informative one, nearly a copy of it, noise, and one that misleads."""
    random = np.random.default_rng(classes)
    targets, terms = random.integers(classes, size=rows), random.normal(size=(4, classes, rows))
    terms[:, targets, np.arange(rows)] += np.array([[1.0], [0], [0], [-1]])
    terms[1] = terms[0] + terms[1] / 5
    loss = LogLoss(targets, random.uniform(0.5, 2, rows), np.log(random.dirichlet([5] * classes)))
    return terms.astype(np.float32), loss, random.random(rows)


def compare(terms, loss, penalty, share, fit, tolerance):
    count, classes, _ = terms.shape

    def scores(point):
        weights = np.broadcast_to(point[:-classes].reshape(count, -1), (count, classes))
        return np.einsum("tk,tkn->kn", weights, terms) + np.outer(point[-classes:], share) + loss.log_prior[:, None]

    def objective(point):
        distance = point[:-classes].reshape(count, -1) - penalty.centre[:, None]
        weight_prior = (penalty.l2 @ distance**2).sum() + INTERCEPT_L2 * point[-classes:] @ point[-classes:]
        return weight_prior / 2 - (loss.smoothed_targets * log_softmax(scores(point), axis=0)).sum()

    ours = np.append(fit.weights, fit.intercept)
    lower_bound = np.append(penalty.lower_bound.repeat(fit.weights.size // count), [-np.inf] * classes)
    best = minimize(objective, np.zeros(len(ours)), method="L-BFGS-B", bounds=Bounds(lower_bound))
    assert (ours >= lower_bound).all()
    assert objective(ours) == pytest.approx(best.fun, rel=tolerance, abs=0.05)
    assert fit.scores == pytest.approx(scores(ours), abs=1e-4)
    return best.x


@pytest.mark.parametrize("lower_bound", [0, -np.inf])
@pytest.mark.parametrize(("classes", "rows"), [(2, 400), (5, 400), (3, 6)])
def test_shared_weights(classes, rows, lower_bound):
    (terms, loss, share), penalty = (
        problem(classes, rows),
        Penalty(np.full(4, 0.5), np.full(4, 3.0), np.full(4, lower_bound)),
    )
    fit = fit_shared(terms, loss, penalty, share)
    assert fit.weights == pytest.approx(compare(terms, loss, penalty, share, fit, 1e-4)[:4], abs=0.03)


def test_weights_by_class():
    (terms, loss, share), penalty = problem(4, 400), Penalty(np.full(4, 0.5), np.full(4, 10.0), np.zeros(4))
    fit = fit_by_class(terms, loss, penalty, share, fit_shared(terms, loss, penalty, share))
    compare(terms, loss, penalty, share, fit, 2e-3)


def test_a_perfect_term_does_not_make_a_certainty():
    targets = np.arange(10) % 2
    terms, loss = 50 * np.eye(2, dtype=np.float32)[None, :, targets], LogLoss(targets, np.ones(10), np.log([0.5, 0.5]))
    fit = fit_shared(terms, loss, Penalty(np.ones(1), np.ones(1), np.zeros(1)), np.ones(10))
    assert 0.9 < loss.value_and_posterior(fit.scores)[1].max() < 0.99

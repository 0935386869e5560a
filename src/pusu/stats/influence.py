"""Approximate leave-one-out for a fitted softmax: how a row's scores would change if the fit had not seen that row.

It is one Newton step away from the fit, as in Rad and Maleki's ALO. A score moves by the row's leverage times its
gradient, so a row that pulled the weights toward itself loses what it gained. The arrays are laid out as in softmax.py.
"""

import numpy as np

from pusu.base.parallel import parallel_map
from pusu.stats.arrays import Floats
from pusu.stats.softmax import BLOCK, INTERCEPT_L2, Fit, LogLoss, with_ridge

NEGLIGIBLE = 1e-3  # A row whose gradient in a class is smaller hardly moves that class's weights.


def shared_influence(terms: Floats, loss: LogLoss, fit: Fit, share: Floats) -> Floats:
    """The change in the scores of `fit_shared`, for each row that is left out."""
    posterior, count = loss.value_and_posterior(fit.scores)[1], len(terms)
    gradient, intercepts = loss.gradient(posterior), len(fit.hessian) - count
    share = share.astype(np.float32)
    slopes = np.vstack([np.einsum("tkn,kn->tn", terms, gradient), gradient[:intercepts] * share])
    steps = np.linalg.inv(with_ridge(fit.hessian)).astype(np.float32) @ slopes
    change = np.einsum("tkn,tn->kn", terms, steps[:count])
    return change + steps[count:] * share if intercepts else change


def by_class_influence(terms: Floats, loss: LogLoss, fit: Fit, share: Floats, l2: Floats) -> Floats:
    """The change in the scores of `fit_by_class`, for each row left out. `l2` is each term's penalty."""
    posterior, weights = loss.value_and_posterior(fit.scores)[1], loss.weights.astype(np.float32)
    gradient, variance = loss.gradient(posterior), posterior * (1 - posterior) * weights
    share, penalty = share.astype(np.float32), np.diag(np.append(l2, INTERCEPT_L2))

    def for_class(k: int) -> Floats:
        rows = np.flatnonzero(np.abs(gradient[k]) > NEGLIGIBLE * weights)
        free = np.append(np.flatnonzero(fit.weights[:, k]), -1)  # A weight at its bound of 0 stays there.
        own = np.vstack([terms[:, k].take(rows, axis=1), share[rows]])[free]
        scaled = own * np.sqrt(variance[k, rows])
        inverse = np.linalg.inv(with_ridge(scaled @ scaled.T + penalty[np.ix_(free, free)]))
        leverage = np.einsum("tn,tn->n", inverse.astype(np.float32) @ own, own)
        change = np.zeros(len(weights), np.float32)
        change[rows] = leverage * gradient[k, rows] / (1 - leverage * variance[k, rows]).clip(min=0.1)
        return change

    return np.stack(parallel_map(for_class, range(len(posterior)), worthwhile=terms.size > BLOCK))

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from pusu.stats.histograms import have_detail
from pusu.stats.smoothing import BANDWIDTHS, at_each_bandwidth, smoothed
from pusu.stats.stacked import StackedCounts

RANDOM = np.random.default_rng(0)
RANKS, COUNTS = np.sort(RANDOM.random(200)), RANDOM.poisson(5, (200, 3)).astype(float)


@pytest.mark.parametrize("index", range(len(BANDWIDTHS) - 1))
def test_every_way_to_smooth_is_the_gaussian_kernel(index):
    bandwidth = BANDWIDTHS[index]
    wanted = norm.pdf((RANKS[:, None] - RANKS) / bandwidth) / norm.pdf(0) @ COUNTS
    assert_allclose(smoothed(RANKS, COUNTS.T, [slice(0, 200)], [bandwidth]).T, wanted, rtol=1e-10, atol=1e-15)
    assert_allclose(at_each_bandwidth(RANKS, COUNTS.T)[index].T, wanted, rtol=1e-9, atol=1e-9)


def test_detail_is_found_in_one_bin_or_spread_over_many():
    spike, trend = COUNTS.copy(), COUNTS.copy()
    spike[70, 0] += 80
    trend[:64, 1] += 2
    assert have_detail(StackedCounts([COUNTS, spike, trend])).tolist() == [False, True, True]

"""Each class's rows, mean and scatter, as counts that add exactly.

Floating-point sums of squares lose the variance of large numbers such as Unix times, and a running mean can't undo an
outlier. So Σw, Σwx and Σwx² are kept as integer digits in base 2²⁰, which add and subtract without rounding.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from pusu.base.jit import inline, kernel, numpy_fallback_for
from pusu.stats.arrays import Floats, Ints, ratio
from pusu.stats.count_table import CLASS_BITS, CountTable, Tables
from pusu.stats.targets import Targets

DIGIT_BITS = 20
PLACES = range(-54, 53)  # The digit positions that a float64 can reach.
_PLACE_OF_ONE = PLACES.index(0)
POWERS = ("weights", "sums", "squares")


def count_moments(numbers: Floats, targets: Targets) -> Tables:
    digits = np.zeros((len(POWERS), len(PLACES), int(targets.classes.max(initial=0)) + 1), np.int64)
    _sum_powers(numbers, targets.classes, targets.weights, digits)
    missing = np.isnan(numbers)
    rows = targets.totals(~missing) if missing.any() else targets.all_rows
    return {"rows": rows, **dict(zip(POWERS, map(_digit_table, digits), strict=True))}


def impossible_classes(counted: Tables, taken: Tables, classes: int) -> Iterator[int]:
    """The classes in which subtraction would leave sums that no numbers have, such as a variance below 0."""
    (kept, scale), (subtracted, other_scale) = _exact_sums(counted, classes), _exact_sums(taken, classes)
    for k in range(classes):
        removed = [Fraction(power[k], other_scale) for power in subtracted]
        if removed[0]:
            rows, total, squares = (Fraction(power[k], scale) - part for power, part in zip(kept, removed, strict=True))
            tolerance = removed[2] / 10**12 + Fraction(1e-280)  # Weights may be rounded, and the tiniest squares are.
            if (total**2 / rows - squares if rows > removed[0] / 10**9 else abs(squares)) > tolerance:
                yield k


class Moments(NamedTuple):
    """Rows, mean and scatter. Each has one value per class or, for leave-one-out, one per row and class."""

    rows: Floats
    mean: Floats
    scatter: Floats  # The sum of squared distances from the mean.

    @classmethod
    def of(cls, tables: Tables, classes: int) -> "Moments":
        rows, mean, scatter = tables["rows"].class_totals(classes), np.zeros(classes), np.zeros(classes)
        powers, scale = _exact_sums(tables, classes)
        for k, (weight, total, squares) in enumerate(zip(*powers, strict=True)):
            if rows[k] and weight > 0:
                mean[k], scatter[k] = total / weight, max(squares * weight - total * total, 0) / (weight * scale)
        return cls(rows, mean, scatter)

    def without(self, numbers: Floats, loo: Targets) -> "Moments":
        # In column order, as NumPy is slow along a short last axis.
        rows = np.asfortranarray(loo.subtract_from(self.rows, ~np.isnan(numbers)))
        removed, distance = self.rows - rows, (np.where(np.isnan(numbers), 0.0, numbers) - self.mean[:, None]).T
        scatter = self.scatter - ratio(removed * self.rows, rows) * distance**2
        scatter[(scatter < 1e-10 * self.scatter) | (rows == 0)] = 0
        mean = self.mean - ratio(removed, rows) * distance
        return Moments(rows, np.where(np.abs(mean) > 1e-12 * np.abs(self.mean), mean, 0.0), scatter)

    def pooled(self) -> "Moments":
        """The moments of all classes together."""
        rows = self.rows.sum(axis=-1, keepdims=True)
        origin = np.take_along_axis(self.mean, self.rows.argmax(axis=-1, keepdims=True), -1)
        mean = origin + ratio((self.rows * (self.mean - origin)).sum(axis=-1, keepdims=True), rows)
        return Moments(rows, mean, (self.scatter + self.rows * (self.mean - mean) ** 2).sum(axis=-1, keepdims=True))


def _digit_table(digits: Ints) -> CountTable:
    """Places × classes, as cells whose key is a digit's place."""
    places, classes = np.nonzero(digits)
    return CountTable(places + PLACES.start << CLASS_BITS | classes, digits[places, classes].astype(float), signed=True)


def _exact_sums(tables: Tables, classes: int) -> tuple[list[list[int]], int]:
    """The sums as Python integers (powers × classes), and their common denominator."""
    powers = [[0] * classes for _ in POWERS]
    lowest = min(int(tables[name].cells.min(initial=0)) for name in POWERS) >> CLASS_BITS
    for sums, digits in zip(powers, map(tables.__getitem__, POWERS), strict=True):
        shifts = DIGIT_BITS * ((digits.cells >> CLASS_BITS) - lowest)
        for shift, k, digit in zip(shifts.tolist(), digits.classes.tolist(), digits.counts.tolist(), strict=True):
            sums[k] += int(digit) << shift
    return powers, 1 << -DIGIT_BITS * lowest


@inline
def _product(a: Any, b: Any) -> tuple[Any, Any]:
    """a · b and its rounding error, by Dekker's algorithm."""
    a_high, b_high = a * 134217729.0 - (a * 134217729.0 - a), b * 134217729.0 - (b * 134217729.0 - b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


@inline
def _add_digits(number: float, power: int, k: np.uint16, digits: Ints) -> None:
    bits, mask = np.float64(number).view(np.int64), (1 << DIGIT_BITS) - 1
    exponent = np.uint64((bits >> 52 & 0x7FF) + 5)  # The last bit is worth 2^(exponent − 54 · 20).
    place, shift = exponent // np.uint64(DIGIT_BITS), np.int64(exponent % np.uint64(DIGIT_BITS))
    mantissa, sign = bits & (1 << 52) - 1 | 1 << 52, (bits >> 63 | 1) * (exponent > 5)  # A denormal counts as 0.
    upper = mantissa >> DIGIT_BITS - shift
    digits[power, place, k] += sign * (mantissa << shift & mask)
    digits[power, place + np.uint64(1), k] += sign * (upper & mask)
    digits[power, place + np.uint64(2), k] += sign * (upper >> DIGIT_BITS & mask)
    digits[power, place + np.uint64(3), k] += sign * (upper >> 2 * DIGIT_BITS)


@kernel
def _sum_powers(numbers: Floats, classes: Ints, weights: Floats, digits: Ints) -> None:
    """Adds the digits of weight · xⁿ to `digits[n, place, class]`. A product is exactly the sum of two floats."""
    unweighted = np.zeros(digits.shape[2], np.int64)
    for row in range(len(numbers)):
        x, k = numbers[row], np.uint16(classes[row])
        if x == x and weights[row] == 1:
            high, low = _product(x, x)
            unweighted[k] += 1
            _add_digits(x, 1, k, digits)
            _add_digits(high, 2, k, digits)
            _add_digits(low, 2, k, digits)
        elif x == x:
            _add_digits(weights[row], 0, k, digits)
            for part in _product(weights[row], x):
                if part != 0:
                    high, low = _product(part, x)
                    _add_digits(part, 1, k, digits)
                    _add_digits(high, 2, k, digits)
                    _add_digits(low, 2, k, digits)
    for each in range(len(unweighted)):
        digits[0, _PLACE_OF_ONE, each] += unweighted[each]


@numpy_fallback_for(_sum_powers)
def _sum_powers_in_numpy(numbers: Floats, classes: Ints, weights: Floats, digits: Ints) -> None:
    present = ~np.isnan(numbers)
    x, classes, weights = numbers[present], classes[present], weights[present]
    parts = np.concatenate(_product(weights, x))
    squares = np.where(parts != 0, _product(parts, np.tile(x, 2)), 0.0)
    for power, summands in enumerate([weights, parts, squares.ravel()]):
        bits, mask = summands.view(np.int64), (1 << DIGIT_BITS) - 1
        exponent = (bits >> 52 & 0x7FF) + 5
        place, shift = np.divmod(exponent, DIGIT_BITS)
        mantissa, sign = bits & (1 << 52) - 1 | 1 << 52, (bits >> 63 | 1) * (exponent > 5)
        upper, k = mantissa >> DIGIT_BITS - shift, np.tile(classes, 2**power)
        for step, digit in enumerate([mantissa << shift, upper, upper >> DIGIT_BITS, upper >> 2 * DIGIT_BITS]):
            np.add.at(digits[power], (place + step, k), sign * (digit & mask))

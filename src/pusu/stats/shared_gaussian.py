"""A multivariate Gaussian for each class, with one covariance for all: linear discriminant analysis, from counts.

The counts are each class's rows n and sum Σx, and the products Σxxᵀ of all classes together. They give the means, and
the within-class scatter S. The covariance is (S + ν·D) / (rows + ν): a ridge of ν pseudo-rows whose dimensions are
independent, with the variances D that the column has overall. So a dimension's unit makes no difference.
"""

from collections.abc import Iterator, Sequence
from math import isqrt

import numpy as np

from pusu.base.cached import cached
from pusu.base.parallel import even_slices
from pusu.stats.arrays import Bools, Floats, Ints, ratio
from pusu.stats.count_table import ALL_CLASSES, CLASS_BITS, CountTable, Tables
from pusu.stats.targets import Targets, subtract_counts

BLOCK = 1 << 20  # Numbers worked on at a time, so that no double-precision copy of a whole batch is made.
MIN_VARIANCE = 1e-10  # A dimension's variance over its mean square. Anything less is rounding error.


def count_vectors(vectors: Floats, targets: Targets) -> Tables:
    """Counts rows, sums and products. A sum's key is its dimension i, and a product's is i(i + 1)/2 + j, for j ≤ i."""
    from scipy.sparse import csr_array

    size, classes = vectors.shape[1], int(targets.classes.max(initial=0)) + 1
    sums, products = np.zeros((classes, size)), np.zeros((size, size))
    for span in even_slices(len(vectors), BLOCK // size):
        block, rows = vectors[span].astype(float), targets[span]
        sums += csr_array((rows.weights, (rows.classes, np.arange(len(block)))), (classes, len(block))) @ block
        products += (block if rows.unweighted else block * rows.weights[:, None]).T @ block
    dimensions, ks = np.nonzero(sums.T)
    triangle = products[np.tril_indices(size)]
    keys = np.flatnonzero(triangle)
    return {
        "rows": targets.totals(),
        "sums": CountTable(dimensions << CLASS_BITS | ks, sums[ks, dimensions], signed=True),
        "products": CountTable(keys << CLASS_BITS | ALL_CLASSES, triangle[keys], signed=True),
    }


def valid_tables(tables: Tables, size: int) -> bool:
    """Whether stored tables are those of vectors of this size."""
    limits = {"rows": 1, "sums": size, "products": size * (size + 1) // 2}
    return tables.keys() == limits.keys() and all(
        table.signed == (name != "rows")
        and table.dropped is None
        and ((table.cells >= 0) & (table.cells >> CLASS_BITS < limits[name])).all()
        and ((table.classes == ALL_CLASSES) == (name == "products")).all()
        for name, table in tables.items()
    )


def is_possible(counted: Tables, removed: Tables, classes: int) -> bool:
    """Whether subtraction leaves sums that some vectors have: S must have no negative eigenvalue."""
    last = max(int(tables["products"].cells.max(initial=0)) >> CLASS_BITS for tables in (counted, removed))
    size = (isqrt(8 * last + 1) + 1) // 2
    left = SharedGaussian({name: table - removed[name] for name, table in counted.items()}, size, classes)
    before = np.sqrt(_products(counted["products"], size).diagonal())
    scatter = left.scatter() / np.outer(*[np.where(before > 0, before, 1.0)] * 2)
    return bool(np.linalg.eigvalsh(scatter)[0] > -1e-4)  # An encoder's last digits differ between processors.


class SharedGaussian:
    def __init__(self, tables: Tables, size: int, classes: int, scales: Sequence[float] | None = None) -> None:
        """`scales` are the square roots of D. Without them, they are taken from the counts."""
        self.size, self._tables, self._scales = size, tables, scales
        self.rows = tables["rows"].class_totals(classes)
        self._sums = tables["sums"].grouped(tables["sums"].keys >> CLASS_BITS, size, classes).T
        self.centre = ratio(self._sums.sum(axis=0), self.rows.sum())
        self.means = ratio(self._sums, self.rows[:, None], self.centre)

    def scatter(self) -> Floats:
        return _products(self._tables["products"], self.size) - (self.means.T * self.rows) @ self.means

    @cached
    def scales(self) -> Floats:
        """Each dimension's standard deviation. A constant one gets the others' typical value."""
        if self._scales is not None:
            return np.array(self._scales, float)
        squares = ratio(_products(self._tables["products"], self.size).diagonal(), self.rows.sum())
        variances = squares - self.centre**2
        varies = variances > MIN_VARIANCE * squares
        if not varies.any():
            return np.ones(self.size)
        typical = np.median(variances[varies])
        # An encoder may have dimensions that hold only rounding error, which must not be scaled up.
        return np.sqrt(np.where(varies, variances.clip(min=1e-12 * typical), np.maximum(typical, squares)))

    @cached
    def _eigen(self) -> tuple[Floats, Floats]:
        """The eigenvalues of the standardised S, and the map from a vector to its eigenbasis. They serve every ν."""
        values, axes = np.linalg.eigh(self.scatter() / np.outer(self.scales, self.scales))
        return values.clip(min=0), axes / self.scales[:, None]

    @cached
    def _projected_means(self) -> Floats:
        return self._project(self.means)

    def _project(self, vectors: Floats) -> Floats:
        return (vectors - self.centre) @ self._eigen[1]

    def distances(self, vectors: Floats, ridges: Floats, loo: Targets | None) -> tuple[Floats, Floats, Floats]:
        """Squared Mahalanobis distances (ridges × vectors × classes), ln det of the covariance (ridges × vectors),
        and the rows of each class (vectors × classes) that these come from."""
        rows = loo.subtract_from(self.rows) if loo else np.broadcast_to(self.rows, (len(vectors), len(self.rows)))
        squared, log_det = np.empty((len(ridges), *rows.shape)), np.empty((len(ridges), len(vectors)))
        for span in even_slices(len(vectors), BLOCK // self.size):
            for index, part in enumerate(self._distances(self._project(vectors[span]), ridges, loo and loo[span])):
                squared[index, span], log_det[index, span] = part
        total = rows.sum(axis=1) + ridges[:, None]
        log_det += 2 * np.log(self.scales).sum() - self.size * np.log(total)
        return squared.clip(min=0) * total[..., None], log_det, rows

    def _distances(self, points: Floats, ridges: Floats, loo: Targets | None) -> Iterator[tuple[Floats, Floats]]:
        """For each ν, with A = S + νI: (x − mean)ᵀ A⁻¹ (x − mean), and ln det A.

        Leaving out a row of weight w, from a class of n rows, takes γuuᵀ from S, where u = x − its class's mean and
        γ = wn / (n − w). Sherman–Morrison gives the new inverse, and the row is n / (n − w) times as far from its mean.
        """
        means = self._projected_means
        for ridge in ridges:
            inverse = 1 / (self._eigen[0] + ridge)
            squared = (points**2 @ inverse)[:, None] - 2 * points @ (means * inverse).T + means**2 @ inverse
            log_det = np.full(len(points), -np.log(inverse).sum())
            if loo:
                own, before = (np.arange(len(points)), loo.classes), self.rows[loo.classes]
                stretch = ratio(before, subtract_counts(before, loo.weights))
                solved = (points - means[loo.classes]) * inverse
                crossed = (points * solved).sum(axis=1)[:, None] - solved @ means.T
                shrink = 1 - loo.weights * stretch * crossed[own]
                # It is above 0 for any row that was learned. For others, S stays as it is.
                gamma, shrink = loo.weights * stretch * (shrink > 0), np.where(shrink > 0, shrink, 1.0)
                squared += (gamma / shrink)[:, None] * crossed**2
                squared[own] *= stretch**2
                log_det += np.log(shrink)
            yield squared, log_det

    def discriminants(self, vectors: Floats, ridges: Floats, loo: Targets | None) -> tuple[Floats, Bools]:
        """−distance² / 2, centred over the classes, and whether any class has rows to compare with.

        A mean of n rows has 1/n of the covariance as its own error, so its distance is divided by 1 + 1/n. Otherwise
        small classes, and the class that a row is left out of, would look too far. A class with no rows scores 0.
        """
        squared, _, rows = self.distances(vectors, ridges, loo)
        scores, counted = -0.5 * squared * rows / (rows + 1), rows > 0
        scores -= ratio(scores.sum(axis=2), counted.sum(axis=1))[..., None]
        return scores * counted, counted.sum(axis=1) > 0

    def gradients(self, vector: Floats, ridges: Floats) -> Floats:
        """Ridges × classes × dimensions: the slope of `discriminants`, half-way from the centre to one vector.

        They are quadratic, so this slope times (vector − centre) is exactly their change between the two.
        """
        values, axes = self._eigen
        towards = (self._projected_means - self._project(vector) / 2) * (self.rows / (self.rows + 1))[:, None]
        towards = (towards - ratio(towards.sum(axis=0), (self.rows > 0).sum())) * (self.rows > 0)[:, None]
        return np.stack([towards * (self.rows.sum() + ridge) / (values + ridge) @ axes.T for ridge in ridges])

    def principal_components(self, count: int) -> tuple[Floats, Floats]:
        """The directions (count × dimensions) in which standardised vectors vary most, and the deviation along each."""
        total = ratio(_products(self._tables["products"], self.size), self.rows.sum()) - np.outer(
            self.centre, self.centre
        )
        values, axes = np.linalg.eigh(total / np.outer(self.scales, self.scales))
        return (axes.T / self.scales)[::-1][:count], np.sqrt(values[::-1][:count].clip(min=0))

    def draw(self, classes: Ints, ridge: float, random: "np.random.Generator") -> Floats:
        values, axes = self._eigen
        noise = random.normal(size=(len(classes), self.size)) * np.sqrt((values + ridge) / (self.rows.sum() + ridge))
        return self.means[classes] + noise @ axes.T * self.scales**2


def _products(table: CountTable, size: int) -> Floats:
    triangle, matrix = np.zeros(size * (size + 1) // 2), np.zeros((size, size))
    triangle[table.cells >> CLASS_BITS] = table.counts
    matrix[np.tril_indices(size)] = triangle
    return matrix + np.tril(matrix, -1).T

"""Does a grouping explain disagreement beyond chance?"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from nutmeg_pyro.data.annotations import Annotations, encode
from nutmeg_pyro.errors import DataError, require_count

LEVEL = 0.05
LITTLE_OVERLAP = 0.1
LARGE = 500_000  # annotations × labels, past which fewer permutations are drawn


@dataclass(frozen=True)
class PermutationTest:
    p_value: float
    statistic: float
    permutations: int  # groupings compared, the real one included
    smallest_p_value: float  # the least that these annotators allow
    shared_items: float  # the share of items that several subpopulations annotated

    @property
    def verdict(self) -> str:
        """The outcome in one plain sentence."""
        p = f"p = {self.p_value:.2g}"
        overlap = f"{self.shared_items:.0%} of items were annotated by more than one of them"
        if self.smallest_p_value > LEVEL:
            return (
                f"There are too few annotators to tell whether the subpopulations differ ({p}, "
                f"and no answers could give less than {self.smallest_p_value:.2g})."
            )
        if self.p_value <= LEVEL:
            caveat = f", though they hardly share items: {overlap}"
            return f"The subpopulations differ by more than chance ({p})" + (
                f"{caveat}." if self.shared_items < LITTLE_OVERLAP else "."
            )
        if self.shared_items < LITTLE_OVERLAP:
            return (
                f"The subpopulations hardly share items, so the test cannot tell ({p}; {overlap})."
            )
        return (
            f"The subpopulations differ no more than random groups of these annotators would "
            f"({p}), so differences between their labels may be noise."
        )


def permutation_test(
    frame: pd.DataFrame,
    *,
    permutations: int | None = None,
    seed: int = 0,
    duplicates: str = "error",
    subpopulation_conflicts: str = "error",
) -> PermutationTest:
    """Compare the subpopulations with random groups of the same annotators.

    The statistic is the mean over cells of |sum of residuals from the item's mean|² / cell size,
    with answers as indicator vectors (cumulative ones for ordered labels). Annotators whose
    subpopulation is missing take no part.

    Args:
        permutations: By default 999, or 199 on large data. If there are no more groupings than
            that, all are tried and the p-value is exact.
    """
    require_count("seed", seed, least=0)
    data = encode(frame, duplicates, subpopulation_conflicts)
    if data.known_subpopulations.sum() < 2:
        raise DataError("The test needs two or more subpopulations; give a subpopulation column.")
    if permutations is None:
        permutations = 999 if len(data) * len(data.labels) < LARGE else 199
    require_count("permutations", permutations)
    disagreement = _Disagreement(data)
    membership = disagreement.membership

    sizes = sorted(Counter(membership.tolist()).values())
    # Groups of equal size can swap names without changing the statistic.
    repeats = [*sizes, *Counter(sizes).values()]
    log_count = math.lgamma(len(membership) + 1) - sum(math.lgamma(n + 1) for n in repeats)
    observed, rng = disagreement(membership), np.random.default_rng(seed)
    if log_count <= math.log(permutations + 1):
        null = [disagreement(grouping) for grouping in _groupings(sizes)]
    else:
        null = [observed] + [disagreement(rng.permutation(membership)) for _ in range(permutations)]
    groups_per_item = (data.cell_sizes[:, data.known_subpopulations] > 0).sum(axis=1)
    return PermutationTest(
        p_value=float(np.mean(np.array(null) >= observed * (1 - 1e-9) - 1e-12)),
        statistic=observed,
        permutations=len(null),
        smallest_p_value=1 / len(null),
        shared_items=float(np.mean(groups_per_item[groups_per_item > 0] > 1)),
    )


class _Disagreement:
    """The statistic as a function of each annotator's group."""

    def __init__(self, data: Annotations) -> None:
        known = data.known_subpopulations[data.membership]
        rows = np.flatnonzero(known[data.annotator])
        rows = rows[np.argsort(data.item[rows], kind="stable")]
        item, label = data.item[rows], data.label[rows, None]
        self.membership, self.annotator = (
            data.membership[known],
            (known.cumsum() - 1)[data.annotator[rows]],
        )
        self.n_cells = len(data.items) * len(data.subpopulations)
        self.first_cell = item * len(data.subpopulations)

        values = np.arange(len(data.labels))
        cumulative = data.ordered or len(values) == 2
        answer = (label > values[:-1] if cumulative else label == values).astype(float)
        size = np.bincount(item, minlength=len(data.items)).clip(min=1)
        self.residual = answer - (_sums(item, answer, len(size)) / size[:, None])[item]

    def __call__(self, membership: np.ndarray) -> float:
        cell, n_cells = self.first_cell + membership[self.annotator], self.n_cells
        if n_cells > len(cell):  # most cells are empty
            cell, n_cells = pd.factorize(cell)[0], len(cell)
        size, total = np.bincount(cell, minlength=n_cells), _sums(cell, self.residual, n_cells)
        return float(
            np.einsum("ck,ck,c->", total, total, 1 / size.clip(min=1)) / np.count_nonzero(size)
        )


def _sums(owner: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    n = len(owner)
    return sparse.csc_array((np.ones(n), owner, np.arange(n + 1)), shape=(size, n)) @ values


def _groupings(sizes: list[int]) -> Iterator[np.ndarray]:
    """Every way to split annotators into unnamed groups of these sizes."""
    membership = np.zeros(sum(sizes), np.int64)

    def place(left: set[int], sizes: list[int]) -> Iterator[np.ndarray]:
        if not sizes:
            yield membership
        for size in set(sizes):  # of the group that holds the first annotator left
            first, *others = sorted(left)
            remaining = sizes.copy()
            remaining.remove(size)
            for company in combinations(others, size - 1):
                membership[[first, *company]] = len(remaining)
                yield from place(left - {first, *company}, remaining)

    return place(set(range(len(membership))), sizes)

"""Does a grouping explain disagreement beyond chance?"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nutmeg_pyro.data.annotations import Annotations, encode
from nutmeg_pyro.errors import DataError, examples, require_count

LEVEL = 0.05
LITTLE_OVERLAP = 0.1
WORK = 200_000_000  # annotations × labels × permutations, which takes a few seconds


@dataclass(frozen=True)
class PermutationTest:
    p_value: float
    statistic: float
    permutations: int  # groupings compared, the real one included
    smallest_p_value: float  # the least that these annotators allow
    shared_items: float  # the share of items that several subpopulations annotated
    clearest: Any = None  # of three or more subpopulations, one that stands out by itself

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
            who = "" if self.clearest is None else f", most clearly {examples([self.clearest])}"
            caveat = f", though they hardly share items: {overlap}"
            caveat = caveat if self.shared_items < LITTLE_OVERLAP else ""
            return f"The subpopulations differ by more than chance ({p}){who}{caveat}."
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
    with answers as indicator vectors (cumulative ones for ordered labels). It is taken over all
    cells and over each subpopulation's own, since the noise of tiny groups can drown one that
    really differs. The smallest of those p-values is corrected for the choice by the same
    permutations. Annotators whose subpopulation is missing take no part.

    Args:
        permutations: By default 9,999, falling to 199 on large data. If there are no more
            groupings than that, all are tried and the p-value is exact.
    """
    require_count("seed", seed, least=0)
    data = encode(frame, duplicates, subpopulation_conflicts)
    if data.known_subpopulations.sum() < 2:
        raise DataError("The test needs two or more subpopulations; give a subpopulation column.")
    if permutations is None:
        permutations = int(np.clip(WORK // (len(data) * len(data.labels)), 200, 10_000)) - 1
    require_count("permutations", permutations)
    disagreement = _Disagreement(data)
    membership, sizes = disagreement.membership, np.bincount(disagreement.membership).tolist()

    # Groups of equal size can swap names without changing the outcome.
    repeats = [*sizes, *Counter(sizes).values()]
    log_count = math.lgamma(len(membership) + 1) - sum(math.lgamma(n + 1) for n in repeats)
    observed, rng = disagreement(membership), np.random.default_rng(seed)
    if log_count <= math.log(permutations + 1):
        null = [disagreement(grouping) for grouping in _groupings(sizes)]
    else:
        null = [observed] + [disagreement(rng.permutation(membership)) for _ in range(permutations)]
    tails = _tail_shares(np.array([observed, *null]), sizes)
    extremity = tails.min(axis=1) + 1e-9 * tails[:, 0]  # the overall statistic breaks ties
    p_value = float(np.mean(extremity[1:] <= extremity[0]))

    own = tails[0, 1:]
    stands_out = (
        np.mean(tails[1:].min(axis=1) <= own.min()) <= LEVEL and (own == own.min()).sum() == 1
    )
    names = data.subpopulations[data.known_subpopulations].tolist()
    groups_per_item = (data.cell_sizes[:, data.known_subpopulations] > 0).sum(axis=1)
    return PermutationTest(
        p_value=p_value,
        statistic=float(observed[0]),
        permutations=len(null),
        smallest_p_value=1 / len(null),
        shared_items=float(np.mean(groups_per_item[groups_per_item > 0] > 1)),
        clearest=names[own.argmin()] if stands_out and len(names) > 2 else None,
    )


def _tail_shares(statistics: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Each statistic's p-value against the rows after the first, pooling groups of one size."""
    kind, tails = np.array([0, *sizes]), np.empty_like(statistics)
    for size in set(kind):
        own = statistics[:, kind == size]
        null = np.sort(own[1:], axis=None)
        tails[:, kind == size] = 1 - np.searchsorted(null, own * (1 - 1e-9) - 1e-12) / len(null)
    return tails


class _Disagreement:
    """The statistic, overall and then per group, as a function of each annotator's group."""

    def __init__(self, data: Annotations) -> None:
        known = data.known_subpopulations[data.membership]
        rows = np.flatnonzero(known[data.annotator])
        rows = rows[np.argsort(data.item[rows], kind="stable")]
        item, label = data.item[rows], data.label[rows, None]
        groups, self.membership = np.unique(data.membership[known], return_inverse=True)
        self.annotator = (known.cumsum() - 1)[data.annotator[rows]]
        self.n_groups, self.first_cell = len(groups), item * len(groups)
        self.group_of_cell = np.tile(np.arange(len(groups)), len(data.items))

        values = np.arange(len(data.labels))
        cumulative = data.ordered or len(values) == 2
        answer = (label > values[:-1] if cumulative else label == values).astype(float)
        size = np.bincount(item, minlength=len(data.items)).clip(min=1)
        self.residual = answer - (_sums(item, answer, len(size)) / size[:, None])[item]

    def __call__(self, membership: np.ndarray) -> np.ndarray:
        cell, group = self.first_cell + membership[self.annotator], self.group_of_cell
        if len(group) > 2 * len(cell):  # most cells are empty
            cell, used = pd.factorize(cell)
            group = group[used]
        size, total = (
            np.bincount(cell, minlength=len(group)),
            _sums(cell, self.residual, len(group)),
        )
        score = np.einsum("ck,ck->c", total, total) / np.maximum(size, 1)
        scores, cells = (np.bincount(group, part, self.n_groups) for part in (score, size > 0))
        return np.append(scores.sum() / cells.sum(), scores / cells)


def _sums(owner: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    n = len(owner)
    if values.shape[1] == 1:
        return np.bincount(owner, values[:, 0], size)[:, None]
    return sparse.csc_array((np.ones(n), owner, np.arange(n + 1)), shape=(size, n)) @ values


def _groupings(sizes: list[int]) -> Iterator[np.ndarray]:
    """Every way to split annotators into groups of these sizes, up to swapping equal ones."""
    membership = np.zeros(sum(sizes), np.int64)

    def place(left: set[int], groups: set[int]) -> Iterator[np.ndarray]:
        if not groups:
            yield membership
        for size, group in {sizes[group]: group for group in groups}.items():
            first, *others = sorted(left)
            for company in combinations(others, size - 1):
                membership[[first, *company]] = group
                yield from place(left - {first, *company}, groups - {group})

    return place(set(range(len(membership))), set(range(len(sizes))))

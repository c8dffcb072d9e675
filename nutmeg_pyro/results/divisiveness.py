"""How often two subpopulations' truths differ, how surely, and which way."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from nutmeg_pyro.data.annotations import INFERRED, Annotations
from nutmeg_pyro.results.rates import around, rate_posterior
from nutmeg_pyro.results.state import FittedState
from nutmeg_pyro.results.tables import by_name

#: Truths as items × groups × labels, and `posterior.extra_agreement`.
Truths = tuple[np.ndarray, np.ndarray]
REGROUPED_ANNOTATIONS = 10_000  # small data are regrouped until about this many have been refitted
MOST_REGROUPINGS = 3


def divisiveness_table(
    state: FittedState, impute: bool, refit: Callable[[Annotations], Truths]
) -> pd.DataFrame:
    """A row per pair, over the items where both have a truth."""
    data = state.data
    groups = by_name(data.subpopulations)
    groups = groups[data.known_subpopulations[groups]]
    a, b = (groups[side] for side in np.triu_indices(len(groups), k=1))
    table = pd.DataFrame(0.0, range(len(a)), ["rate", "rate_low", "rate_high", "rate_by_chance"])
    table["shift"] = 0.0 if data.ordered else np.nan
    if not state.pooled and len(a):
        truths = state.truth, state.extra_agreement(impute)
        rng = np.random.default_rng(0)  # the same for every seed, which must not change a finding
        repeats = min(REGROUPED_ANNOTATIONS // len(data) + 1, MOST_REGROUPINGS)
        shuffled = [refit(regrouped(data, rng)) for _ in range(repeats)]
        mean, prior, seen = (
            truths[0] @ label_values(data),
            state.prior_agreement(),
            data.cell_sizes > 0,
        )
        for first in np.unique(a):
            rows, others = a == first, b[a == first]
            differs = _differs(truths, first, others)
            # The interval rests on the items that both annotated, with the model's prior taken out.
            rate, (item, pair) = _mean(differs), np.nonzero(seen[:, [first]] & seen[:, others])
            assumed = np.nan_to_num(rate) if prior is None else 1 - prior[first, others]
            found = rate_posterior(differs[item, pair], pair, assumed, closed=True)
            found = around(rate, found)
            chance = _mean(np.concatenate([_differs(t, first, others) for t in shuffled]))
            shift = _mean(mean[:, [first]] - mean[:, others])
            table.loc[rows] = np.column_stack([rate, found.low, found.high, chance, shift])
    if data.inferred is not None:
        # Groups chosen for their differences beat random ones even where nobody really differs.
        inferred = np.bincount(data.membership, data.inferred) > 0
        table[INFERRED] = inferred[a] | inferred[b]
        table.loc[table[INFERRED], "rate_by_chance"] = np.nan
    names = {"subpopulation_a": data.subpopulations[a], "subpopulation_b": data.subpopulations[b]}
    return pd.concat([pd.DataFrame(names), table], axis=1)


def label_values(data: Annotations) -> np.ndarray:
    """Where each label lies on its scale: itself if a number, else its position; NaN if none."""
    if not data.ordered:
        return np.full(len(data.labels), np.nan)
    numbers = pd.api.types.is_numeric_dtype(data.labels) and data.labels.is_monotonic_increasing
    return data.labels.to_numpy(float) if numbers else np.arange(len(data.labels), dtype=float)


def regrouped(data: Annotations, rng: np.random.Generator) -> Annotations:
    """Groups of the same sizes that mean nothing: each is an even mix of the real ones."""
    sizes = np.bincount(data.membership)
    turns = np.concatenate([(np.arange(size) + rng.random()) / size for size in sizes])
    dealt = np.repeat(np.arange(len(sizes)), sizes)[turns.argsort()]
    queue = np.lexsort((rng.random(len(dealt)), data.membership))
    return replace(data, membership=dealt[queue.argsort()])


def _differs(truths: Truths, first: int, others: np.ndarray) -> np.ndarray:
    truth, extra = truths
    same = np.einsum("ik,ibk->ib", truth[:, first], truth[:, others])
    return (1 - same - extra[:, first, others]).clip(0, 1)


def _mean(values: np.ndarray) -> np.ndarray:
    """Down each column, leaving out NaN."""
    return pd.DataFrame(values).mean().to_numpy()

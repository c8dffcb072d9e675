"""Predict people's mean answer to an item from the judges', by ridge regression."""

import itertools

import numpy as np
import pandas as pd

#: How much variance the panel's mean, and the judges' separate answers, may explain per unit of
#: noise. The data weigh every pair, so a few labelled items fall back on the panel's mean.
SIGNALS = np.array(list(itertools.product([0.1, 1, 10], [0.003, 0.01, 0.03, 0.1, 0.3, 1])))


def predict(
    panel: np.ndarray,
    evidence: np.ndarray,
    answer: np.ndarray,
    cell: np.ndarray,
    document: np.ndarray,
) -> np.ndarray:
    """For every item, up to a constant per cell. No slope is fitted on the item's own document.

    Args:
        panel: The judges' mean answer to each item, or NaN.
        evidence: Items × whatever else the judges said, with variances that sum to 1.
        answer: People's mean answer; NaN where they gave none.
    """
    seen = np.isfinite(answer)
    known = pd.Series(panel)
    standard = ((known - known.mean()) / max(known.std(), 1e-9)).fillna(0)
    x = _within(np.column_stack([standard, evidence]), cell, seen)
    y = _within(answer[:, None], cell, seen)[:, 0]
    gram, moment, energy = x[seen].T @ x[seen], x[seen].T @ y[seen], y[seen] @ y[seen]
    if energy < 1e-12:
        return np.zeros(len(answer))
    freedom = seen.sum() - len(np.unique(cell[seen]))
    precision = gram + np.diag(_penalties(gram, moment, energy, freedom))
    predicted = x @ np.linalg.solve(precision, moment)
    labelled = np.flatnonzero(seen)
    for own in pd.Series(labelled).groupby(document[labelled]).indices.values():
        rows, target = x[labelled[own]], y[labelled[own]]
        slopes = np.linalg.solve(precision - rows.T @ rows, moment - rows.T @ target)
        predicted[labelled[own]] = rows @ slopes
    return predicted


def _penalties(gram: np.ndarray, moment: np.ndarray, energy: float, freedom: int) -> np.ndarray:
    """The ridge on each slope, averaged over `SIGNALS` by their marginal likelihood."""
    penalties = 1 / np.repeat(SIGNALS, [1, len(gram) - 1], axis=1)
    precisions = gram + penalties[:, None] * np.eye(len(gram))
    unexplained = energy - np.linalg.solve(precisions, moment[None, :, None])[..., 0] @ moment
    complexity = np.linalg.slogdet(precisions)[1] - np.log(penalties).sum(axis=1)
    deviance = complexity + freedom * np.log(unexplained)
    odds = np.exp((deviance.min() - deviance) / 2)
    return np.exp(np.average(np.log(penalties), axis=0, weights=odds))


def _within(columns: np.ndarray, cell: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Less their mean over the cell's labelled items."""
    return columns - pd.DataFrame(columns[seen]).groupby(cell[seen]).mean().reindex(cell).to_numpy()

"""Tell annotators who dissent with their subpopulation from those who spam."""

import numpy as np
import pandas as pd

from nutmeg_pyro.results.result import Result

SPAMS = "Likely spams"
DOUBTFUL = "Doubtful"
DISSENTS = "Dissents with their subpopulation"
RELIABLE = "No concern"
UNRATED = "Not rated"
LEAST_BACKING = 3


def annotator_verdicts(result: Result) -> pd.DataFrame:
    """`result.annotators` with a verdict, and the counts of dissent behind it.

    The counts use other people's raw votes, since a model may take a lone annotator's word for
    their whole subpopulation.
    """
    data = result._predictor.data
    votes = data.votes(pooled=False)
    everyone, peers = votes.sum(axis=1), votes.reshape(-1, len(data.labels))
    cell = data.item * len(data.subpopulations) + data.subpopulation
    against = _margin(everyone, data.item, data.label) < 0
    comparable = against & (data.cell_sizes.ravel()[cell] > 1)
    comparable &= data.known_subpopulations[data.subpopulation]
    backed = comparable & (_margin(peers, cell, data.label) > 0)

    table = result.annotators
    position = data.annotators.get_indexer(table["annotator"])
    for name, rows in {"against": against, "comparable": comparable, "backed": backed}.items():
        table[name] = np.bincount(data.annotator[rows], minlength=len(table))[position]
    dissents = (table["backed"] >= LEAST_BACKING) & (2 * table["backed"] >= table["comparable"])
    # Where competence is the chance of a right answer, guessing already earns some.
    chance = 0 if "p_spam" in result._tables["annotations"] else 1 / len(data.labels)
    threshold = (1 + chance) / 2
    low, surely_low = table["competence"] < threshold, table["competence_high"] < threshold
    per_subpopulation = result._predictor.truth.shape[1] > 1
    table["verdict"] = np.select(
        [dissents & ~(low & per_subpopulation), surely_low, low, table["competence"].notna()],
        [DISSENTS, SPAMS, DOUBTFUL, RELIABLE],
        UNRATED,
    )
    return table


def _margin(votes: np.ndarray, row: np.ndarray, label: np.ndarray) -> np.ndarray:
    """The others' votes for each annotation's label, less those for the best rival label."""
    second, first = np.sort(np.pad(votes, [(0, 0), (1, 0)]), axis=1)[:, -2:].T
    own = votes[row, label]
    return own - 1 - np.where(own == first[row], second[row], first[row])

"""Tell annotators who dissent with their subpopulation from those who spam."""

import numpy as np
import pandas as pd

from nutmeg_pyro.models import Nutmeg
from nutmeg_pyro.results.result import Result

SPAMS = "Likely spams"
DOUBTFUL = "Doubtful"
DISSENTS = "Dissents with their subpopulation"
UNJUDGED = "Too few peers to judge"
RELIABLE = "No concern"
UNRATED = "Not rated"
VERDICTS = (SPAMS, DOUBTFUL, DISSENTS, UNJUDGED, RELIABLE, UNRATED)
LEAST_BACKING = 3
THIN = 0.2  # share of a subpopulation's annotations that are alone in their cell


def written_off(result: Result) -> pd.Index:
    """The subpopulations that Nutmeg takes mostly for spammers, on too little evidence.

    Its truths are uniform and independent. So where labels are skewed, and an annotator is often
    their group's only voice, a skewed spammer explains them better than an honest one.
    """
    data = result._predictor.data
    if not isinstance(result._predictor.model, Nutmeg) or len(data.subpopulations) < 2:
        return data.subpopulations[:0]
    thin = (data.cell_sizes == 1).sum(axis=0) >= THIN * data.cell_sizes.sum(axis=0)
    competence = result.annotators.groupby("subpopulation", sort=False)["competence"].median()
    return data.subpopulations[thin & (competence.reindex(data.subpopulations) < 0.5).to_numpy()]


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
    verdicts = {
        UNJUDGED: low & table["subpopulation"].isin(written_off(result)),
        DISSENTS: dissents & ~(low & per_subpopulation),
        SPAMS: surely_low,
        DOUBTFUL: low,
        RELIABLE: table["competence"].notna(),
    }
    table["verdict"] = np.select(list(verdicts.values()), list(verdicts), UNRATED)
    return table


def _margin(votes: np.ndarray, row: np.ndarray, label: np.ndarray) -> np.ndarray:
    """The others' votes for each annotation's label, less those for the best rival label."""
    second, first = np.sort(np.pad(votes, [(0, 0), (1, 0)]), axis=1)[:, -2:].T
    own = votes[row, label]
    return own - 1 - np.where(own == first[row], second[row], first[row])

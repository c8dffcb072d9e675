"""What every fit returns."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nutmeg_pyro.results.latents import Latents
from nutmeg_pyro.results.prediction import Predictor


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A fitted aggregator. Each table is a fresh copy, so editing one leaves the result alone."""

    _tables: Mapping[str, pd.DataFrame]
    _predictor: Predictor
    _summary: Mapping[str, Any]
    #: The posterior of each of the model's sites, by name.
    latents: Latents
    #: The objective at each step.
    elbo: tuple[float, ...]

    @property
    def labels(self) -> pd.DataFrame:
        """A row per item and subpopulation, with the true label's posterior."""
        return self._tables["labels"].copy()

    @property
    def annotators(self) -> pd.DataFrame:
        """A row per annotator, with competence and its 90% interval."""
        return self._tables["annotators"].copy()

    @property
    def annotations(self) -> pd.DataFrame:
        """The annotations used, with `p_spam` where the model has spam."""
        return self._tables["annotations"].copy()

    @property
    def divisiveness(self) -> pd.DataFrame:
        """For each pair of subpopulations, the expected share of items on which they differ."""
        return self._tables["divisiveness"].copy()

    @property
    def converged(self) -> bool:
        return bool(self._summary["converged"])

    @property
    def inference(self) -> str:
        """How the model was fitted: "natural", "svi", or "votes" for a majority vote."""
        return str(self._summary["inference"])

    @property
    def summary(self) -> dict[str, Any]:
        """The model's name, how the fit went, and counts of what was used and left out."""
        return copy.deepcopy(dict(self._summary))

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """For each row's item and annotator, the probability of each answer."""
        return self._predictor(frame)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result for `nm.load`, completely or not at all."""
        from nutmeg_pyro.results.storage import save_result  # storage builds Results

        save_result(self, folder)

    def __repr__(self) -> str:
        return (
            "Result({model}, {items} items, {annotators} annotators, {annotations} annotations, "
            "inference={inference}, converged={converged})"
        ).format(**self._summary)

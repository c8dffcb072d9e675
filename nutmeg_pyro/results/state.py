"""What a fit has learned, and what it says that an annotator would answer on an item."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from nutmeg_pyro.data.annotations import Annotations, column
from nutmeg_pyro.data.features import CARRIED, Columns, of_annotations, take, typical
from nutmeg_pyro.errors import DataError, require_count
from nutmeg_pyro.inference import (
    Beliefs,
    Problem,
    Program,
    answers,
    extra_agreement,
    isolated,
    prior_agreement,
    replicates,
)
from nutmeg_pyro.language.model import Model

STAND_INS = 64  # known annotators whose average answers for an unseen one
FLOOR = 1e-9


@dataclass(frozen=True, eq=False)
class FittedState:
    """`model` is None after loading a result of a model that we do not ship."""

    model: Model | None
    data: Annotations
    truth: np.ndarray  # items × groups × labels
    gold: np.ndarray | None
    beliefs: Beliefs | None
    seed: int
    device: torch.device

    @property
    def pooled(self) -> bool:
        """Whether all subpopulations have the one truth."""
        return self.truth.shape[1] == 1

    @contextmanager
    def _problem(self, seed: int | None = None) -> Iterator[Problem]:
        if self.model is None:
            raise DataError(
                "This result came from a model of your own, whose code is not saved. To predict, "
                "load it with nm.load(folder, model=YourModel())."
            )
        with isolated(self.device, self.seed if seed is None else seed):
            yield Problem.build(self.model, self.data, self.device).with_gold(self.gold)

    @property
    def program(self) -> Program:
        """The model as inference sees it. Print it."""
        with self._problem() as problem:
            return problem.program

    def prior_agreement(self) -> np.ndarray | None:
        """Subpopulations × subpopulations, on an unseen item. A count of votes has no prior."""
        if self.model is None or self.beliefs is None:
            return None
        with self._problem() as problem:
            return prior_agreement(problem, self.beliefs)

    def extra_agreement(self, every_cell: bool) -> np.ndarray:
        """See `inference.extra_agreement`."""
        if self.model is None or self.beliefs is None:
            return np.zeros((1, self.truth.shape[1], self.truth.shape[1]))
        with self._problem() as problem:
            return extra_agreement(problem, self.beliefs, every_cell)

    def simulate(self, draws: int, seed: int = 0) -> np.ndarray:
        """Draws × annotations: label codes from the fitted model, with every item drawn afresh."""
        require_count("draws", draws)
        if self.beliefs is None:
            below = self._answers(self.data.item, self.data.annotator, {}).cumsum(1)[:, :-1]
            rng = np.random.default_rng(seed)
            return np.stack([(rng.random((len(below), 1)) > below).sum(1) for _ in range(draws)])
        with self._problem(seed) as problem:
            return replicates(problem, self.beliefs, draws)

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        data, n_annotators = self.data, len(self.data.annotators)
        item = data.items.get_indexer(column(frame, "item"))
        item = np.where(item < 0, len(data.items), item)
        annotator = data.annotators.get_indexer(column(frame, "annotator"))
        silent = np.bincount(data.annotator, minlength=n_annotators + 1) == 0
        annotator[silent[annotator]] = -1
        group = np.full(len(frame), -1)
        if "subpopulation" in frame.columns:
            group = data.subpopulations.get_indexer(frame["subpopulation"])

        # Each row asks one annotator, or several stand-ins.
        seen = np.flatnonzero(annotator >= 0)
        rows, asked = [seen], [annotator[seen]]
        for k in np.unique(group[annotator < 0]):
            unseen, crowd = np.flatnonzero((annotator < 0) & (group == k)), self._stand_ins(k)
            rows.append(np.repeat(unseen, len(crowd)))
            asked.append(np.tile(crowd, len(unseen)))
        row = np.concatenate(rows)
        frame = frame.rename(
            columns={CARRIED + name: name for name in data.annotation_features if name not in frame}
        )
        features = {
            name: of_annotations(column(frame, name)) if name in frame else typical(own, len(frame))
            for name, own in data.annotation_features.items()
            if not isinstance(own, str)
        }
        who = np.concatenate(asked)
        key = (row if features else item[row]) * n_annotators + who
        _, first, pair = np.unique(key, return_index=True, return_inverse=True)
        total = np.zeros((len(frame), len(data.labels)))
        if len(frame):
            found = self._answers(item[row[first]], who[first], take(features, row[first]))
            np.add.at(total, row, found[pair].clip(FLOOR))
        total /= total.sum(axis=1, keepdims=True)
        return pd.DataFrame(total, index=frame.index, columns=data.labels)

    def _stand_ins(self, group: int) -> np.ndarray:
        """Annotators spread evenly over subpopulations and over their typical answers."""
        data = self.data
        own = self.truth[data.item, data.subpopulation % self.truth.shape[1], data.label]
        size, total, agreement = (
            np.bincount(data.annotator, weights, len(data.annotators))
            for weights in (None, data.label, own)
        )
        rank = np.bincount(data.membership, total + size / np.pi)  # free of the names
        crowd = np.lexsort((agreement.round(6), size, total / size.clip(1), rank[data.membership]))
        crowd = crowd[size[crowd] > 0]
        crowd = crowd[data.membership[crowd] == group] if group in data.membership[crowd] else crowd
        count = min(STAND_INS, len(crowd))
        return crowd[((np.arange(count) + 0.5) * len(crowd) / count).astype(int)]

    def _answers(self, item: np.ndarray, annotator: np.ndarray, features: Columns) -> np.ndarray:
        data = self.data
        if self.beliefs is None:
            # The votes, plus one more that is spread like all the annotations.
            group = 0 if self.pooled else data.membership[annotator]
            votes = np.pad(data.votes(self.pooled), [(0, 1), (0, 0), (0, 0)])[item, group]
            overall = np.bincount(data.label, minlength=len(data.labels)) + 1
            votes = votes + overall / overall.sum()
            return votes / votes.sum(axis=1, keepdims=True)
        with self._problem() as problem:
            # An item without evidence is like an unseen one, unless its features give it a prior.
            own = problem.known[:-1].any(1, keepdims=True) | problem.program.varies("truth")
            truth = np.where(np.expand_dims(own, -1), self.truth, np.nan)
            usual = np.nansum(truth, axis=0, keepdims=True) + FLOOR**2
            usual /= usual.sum(-1, keepdims=True)
            truth = np.concatenate([np.where(np.isnan(truth), usual, truth), usual])
            try:
                return answers(problem, self.beliefs, item, annotator, truth, features)
            except IndexError as error:
                if item.max() < len(data.items):
                    raise
                raise DataError(
                    "The model indexes a tensor of its own by data.item, so it cannot predict for "
                    "items that it was not fitted to. Give that covariate in item_features."
                ) from error

"""A fit as plain tables, from which answers follow without the model's code."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from nutmeg_pyro.data.annotations import Annotations
from nutmeg_pyro.inference.likelihood.problem import Problem
from nutmeg_pyro.inference.likelihood.scores import Scores
from nutmeg_pyro.inference.likelihood.table import AnswerTable, compressed
from nutmeg_pyro.inference.posterior.answers import states
from nutmeg_pyro.inference.posterior.beliefs import Beliefs
from nutmeg_pyro.inference.program.execution import Values
from nutmeg_pyro.language.block import Level


@dataclass(frozen=True, eq=False)
class Tables:
    """All that a built-in model says about answers. Result format 4 saves these arrays.

    An answer depends on one latent of its cell, the *state*, which depends on at most one latent
    of its item, the *consensus*. A model without cells has one group. The *draws* are those of the
    other latents, and there is one unless some are Gaussian.

    Args:
        states: Draws × items × groups × states: the posterior. One more item is an unseen one.
        answers: Draws × rows × states × labels: an answer's probabilities. A row is an annotator,
            or else a profile. Where the states are many labels and wrong ones are treated alike,
            there are two: the state is the label given, or is another.
        profiles: Annotators × profiles: the posterior. None if the rows are annotators.
        consensus: Items (or 1) × its values: the prior.
        coupling: Groups × consensus values × states: the prior.
    """

    states: np.ndarray
    answers: np.ndarray
    consensus: np.ndarray
    coupling: np.ndarray
    profiles: np.ndarray | None = None

    @classmethod
    def of(cls, problem: Problem, beliefs: Beliefs, fallback: np.ndarray) -> Self:
        """`fallback` is as for `answers`."""
        problem, cells = compressed(problem), np.ones_like(problem.known)
        draws = [values.predictive() for values in beliefs.states()]
        (state,) = problem.program.state or ["truth"]  # with one label, nothing varies
        shape = len(draws), cells.size, problem.program.count([state])
        posterior = torch.zeros(shape, dtype=problem.precision)
        for block, found in states(problem, beliefs, cells, fallback):
            for draw, (_, own) in enumerate(found):
                posterior[draw, block.cells.position] = own.T.to(posterior)
        priors = zip(*(_priors(problem, values, state) for values in draws), strict=True)
        tables = (
            posterior.unflatten(1, cells.shape),
            torch.stack([_answers(problem, values) for values in draws]),
            *(torch.stack(own).mean(0) for own in priors),
            *([] if beliefs.profiles is None else [beliefs.profiles.exp()]),
        )
        return cls(*(table.numpy(force=True) for table in tables))

    def predict(self, data: Annotations, item: np.ndarray, annotator: np.ndarray) -> np.ndarray:
        """Each annotator's probability of each label on each item, as pairs × labels."""
        found = np.zeros((len(item), self.answers.shape[-1]))
        for who, pairs in pd.Series(annotator).groupby(annotator).indices.items():
            state = self.states[:, item[pairs], data.membership[who] % self.states.shape[2]]
            own = state @ self._answers_of(who)
            found[pairs] = (own / own.sum(-1, keepdims=True)).mean(0)
        return found

    def expected_counts(self, data: Annotations) -> np.ndarray:
        """Annotators × labels: how often each would give each label, on their own items."""
        cell = data.item * self.states.shape[2] + data.subpopulation % self.states.shape[2]
        posterior = self.states.mean(0).reshape(-1, self.states.shape[3])
        shape = len(data.annotators), len(posterior)
        totals = sparse.csr_array((np.ones(len(data)), (data.annotator, cell)), shape) @ posterior
        return np.stack([own @ self._answers_of(who).mean(0) for who, own in enumerate(totals)])

    def fresh_answers(self, data: Annotations, rng: np.random.Generator) -> np.ndarray:
        """Annotations × labels: their probabilities, once each item is drawn from its prior."""
        n_items, groups = len(data.items), np.arange(len(self.coupling))
        consensus = draw_from(
            np.broadcast_to(self.consensus, (n_items, self.coupling.shape[1])), rng
        )
        state = draw_from(self.coupling[groups, consensus[:, None]], rng)
        state = state[data.item, data.subpopulation % len(groups)]
        row = (
            data.annotator
            if self.profiles is None
            else draw_from(self.profiles, rng)[data.annotator]
        )
        answers = self.answers[rng.integers(len(self.answers))]
        if not self._right_or_wrong:
            return answers[row, state]
        return np.where(
            state[:, None] == np.arange(len(data.labels)), answers[row, 0], answers[row, 1]
        )

    @property
    def _right_or_wrong(self) -> bool:
        return self.answers.shape[2] != self.states.shape[3]

    def _answers_of(self, who: int) -> np.ndarray:
        """Draws × states × labels."""
        if self.profiles is not None:
            by_profile = self.answers.reshape(*self.answers.shape[:2], -1)
            return (self.profiles[who] @ by_profile).reshape(-1, *self.answers.shape[2:])
        own = self.answers[:, who]
        if self._right_or_wrong:
            return np.where(np.eye(own.shape[-1], dtype=bool), own[:, :1], own[:, 1:])
        return own


def draw_from(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A position along the last axis for each row, in proportion to its weights."""
    below = weights.cumsum(-1)
    return (rng.random((*below.shape[:-1], 1)) * below[..., -1:] > below[..., :-1]).sum(-1)


def _answers(problem: Problem, values: Values) -> Tensor:
    """Rows × states × labels, from a problem in which everyone gave every label."""
    n_labels = len(problem.data.labels)
    rows = len(problem.data.annotators) if values.profiles is None else 1
    who, label = np.divmod(np.arange(rows * n_labels), n_labels)
    scores = Scores(problem.with_annotations(0 * who, who, label), values)
    table = AnswerTable(scores, only_label=True).probabilities()  # states × profiles × columns
    return table.reshape(len(table), -1, n_labels).transpose(0, 1)


def _priors(problem: Problem, values: Values, state: str) -> tuple[Tensor, Tensor]:
    """`Tables.consensus` and `Tables.coupling`."""
    program = problem.program

    def table(name: str) -> Tensor:
        """Columns (items, groups or 1) × the values of its parent (or 1) × its own values."""
        items = np.arange(len(problem.data.items))
        block = problem.view(items, 0 * items) if program.varies(name) else problem.columns[0]
        score = problem.execute(block, values, until=name).score(name)
        score = score.movedim(program.sites[name].axis, 0).softmax(0)
        return score.reshape(len(score), -1, score.shape[-1]).permute(2, 1, 0)

    if program.sites[state].level == Level.ITEM:
        return table(state)[:, 0], torch.eye(program.count([state]))[None]
    consensus = [table(parent)[:, 0] for parent in program.sites[state].parents]
    coupling = table(state).expand(problem.n_groups, -1, -1)
    return consensus[0] if consensus else torch.ones(1, 1), coupling

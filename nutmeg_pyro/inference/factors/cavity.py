"""Belief propagation for annotators' discrete latents, which tie items together.

Each annotation sums over its own copy of its annotator's profile. The copy's prior is the cavity:
the annotator's posterior with this annotation's message divided out. The gradient of the
log-likelihood with respect to the cavity is the new message.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from nutmeg_pyro.data import limits
from nutmeg_pyro.inference.factors.base import Factor, Pace
from nutmeg_pyro.inference.likelihood.blocks import Rows
from nutmeg_pyro.inference.likelihood.messages import Messages, cavities, floored
from nutmeg_pyro.inference.likelihood.problem import Problem
from nutmeg_pyro.inference.posterior.beliefs import Beliefs
from nutmeg_pyro.inference.posterior.earlier import Earlier
from nutmeg_pyro.inference.program.execution import Values

DAMPING = 0.7  # the new message's share


class Cavity(Factor):
    """Beyond a factor's calls, a step goes `open`, `send` and `receive` for each block, `close`."""

    method = "cavity"

    def __init__(self, problem: Problem) -> None:
        data, program, self.precision = problem.data, problem.program, problem.precision
        dense = program.by_annotator or program.readers("item")
        limits.check_entries(
            "A tenth of the messages between annotations and annotators",
            len(data) * (len(program.profiles) if dense else program.count(program.state)) // 10,
            "Merge labels, or use a model without discrete latents per annotator.",
        )
        self.messages: dict[Rows, Messages] = {}
        #: The sum of the logs of each annotator's messages.
        self.totals = torch.zeros(len(data.annotators), len(program.profiles), dtype=self.precision)
        self.posterior: Tensor | None = None
        self.share, self.undamped = 1.0, 0  # the last counts steps

    def resume(self, earlier: Earlier) -> bool:
        old = earlier.beliefs.profiles
        if old is None or old.shape[1] != self.totals.shape[1]:
            return False
        old, at = old.to(self.totals), torch.as_tensor(earlier.annotator)
        self.begin(torch.where(at[:, None] >= 0, old[at], old.logsumexp(0)))
        return True

    def begin(self, log_posterior: Tensor) -> None:
        """A guess, which serves until there are messages."""
        self.posterior = log_posterior.softmax(-1)

    def supply(self, values: Values, centre: bool = False) -> float:
        values.profiles = self.posterior
        return 0.0

    def open(self, prior: Tensor) -> None:
        posterior = self.posterior
        if self.messages or posterior is None:
            posterior = (self.totals + prior.detach().to(self.totals)).softmax(-1)
        self._sent, self._fresh = floored(posterior, self.precision), torch.zeros_like(self.totals)

    def send(self, rows: Rows) -> Iterator[Tensor]:
        return cavities(rows, self._sent, self.messages.get(rows))

    def receive(self, rows: Rows, new: Messages) -> None:
        if rows in self.messages:
            new.weights.lerp_(self.messages[rows].weights, 1 - self.share)
        self.messages[rows] = new
        for label, part in rows.pieces(self.totals.shape[1]):
            self._fresh.index_add_(0, rows.annotator[part], new.piece(label, part).log())

    def close(self, prior: Tensor) -> Tensor:
        """The annotators' part of the Bethe objective, which is exact on a tree."""
        self.totals, self.prior = self._fresh, prior.detach()
        joint = self.totals + self.prior.to(self.totals)
        self.posterior = joint.softmax(-1)
        evidence = (joint.amax(-1) - self.posterior.amax(-1).log()).sum(dtype=torch.float64)
        counts = self.posterior.sum_to_size(prior.shape)
        return evidence + ((prior - self.prior).nan_to_num() * counts).sum()  # for its gradient

    def update(self, pace: Pace) -> None:
        self.undamped -= 1
        self.share = 1.0 if self.undamped > 0 else DAMPING * pace.rate

    def watched(self) -> list[Tensor]:
        # Scaled so that the mean change is a third of the share of the probability that moved.
        return [] if self.posterior is None else [self.posterior * (self.posterior.shape[1] / 6)]

    def conclude(self, beliefs: Beliefs) -> None:
        beliefs.profiles = (self.totals + self.prior).log_softmax(-1)
        beliefs.messages = self.messages

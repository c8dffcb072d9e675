"""Fitted posteriors over the continuous latents, and how the fit went."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from scipy import special
from torch import Tensor

from nutmeg_pyro.inference.block import Block
from nutmeg_pyro.inference.handlers import Substitute
from nutmeg_pyro.inference.tables import Tables

INTERVAL = (0.05, 0.95)
MODE_FLOOR = 1e-10  # keeps an answer that was never seen from becoming impossible


class Summary(NamedTuple):
    """A continuous site's posterior. Point estimates have only the first field."""

    mean: np.ndarray
    sd: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of_point(cls, value: np.ndarray) -> "Summary":
        nothing = np.full(value.shape, np.nan)
        return cls(value, nothing, nothing, nothing)

    @classmethod
    def of_beta(cls, a: np.ndarray, b: np.ndarray) -> "Summary":
        mean = a / (a + b)
        low, high = (np.where(b > 0, special.betaincinv(a, b, q), 1.0) for q in INTERVAL)
        return cls(mean, np.sqrt(mean * (1 - mean) / (a + b + 1)), low, high)


def log_tables(concentration: Tensor, point: bool) -> Tensor:
    """E[log θ] under a Dirichlet, or the log of its mode."""
    if point:
        concentration = (concentration - 1).clamp(min=MODE_FLOOR)
        return concentration.log() - last_sum(concentration).log()
    return concentration.digamma() - last_sum(concentration).digamma()


def last_sum(values: Tensor) -> Tensor:
    """Sum over a short last axis, which a matrix product does several times faster than sum()."""
    return values @ values.new_ones(values.shape[-1], 1)


@dataclass(frozen=True, eq=False)
class Conjugate:
    """Beta and Dirichlet posteriors. A Beta's concentrations are ordered by value: 0, then 1."""

    tensors: dict[str, Tensor]
    binary: dict[str, bool]
    point: bool
    _tables: list[Tables] = field(default_factory=list, init=False)

    def states(self, block: Block) -> Iterator[Tables]:
        if not self._tables:
            expected = {name: log_tables(c, self.point) for name, c in self.tensors.items()}
            means = {name: (c / last_sum(c)).log() for name, c in self.tensors.items()}
            self._tables.append(Tables(expected, self.binary, means))
        return iter(self._tables)

    def __contains__(self, name: str) -> bool:
        return name in self.tensors

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A Dirichlet's mean and sd, without the cost of its quantiles."""
        if self.point:
            return self.summary(name)[:2]
        total = last_sum(self.tensors[name])
        mean = self.tensors[name] / total
        return mean.numpy(force=True), (mean * (1 - mean) / (total + 1)).sqrt().numpy(force=True)

    def summary(self, name: str) -> Summary:
        own, part = self.tensors[name], np.s_[..., 1] if self.binary[name] else np.s_[...]
        if self.point:
            return Summary.of_point(log_tables(own, point=True).exp().numpy(force=True)[part])
        rest = last_sum(own) - own
        return Summary.of_beta(own.numpy(force=True)[part], rest.numpy(force=True)[part])


@dataclass(frozen=True, eq=False)
class Sampled:
    """Draws from an SVI guide, one per leading row of each tensor."""

    tensors: dict[str, Tensor]
    summaries: dict[str, Summary] = field(default_factory=dict)

    def states(self, block: Block) -> Iterator[Substitute]:
        for n in range(max(map(len, self.tensors.values()), default=1)):
            yield Substitute({name: draws[n] for name, draws in self.tensors.items()}, block)

    def __contains__(self, name: str) -> bool:
        return name in self.summaries

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.summaries[name][:2]

    def summary(self, name: str) -> Summary:
        return self.summaries[name]


Beliefs = Conjugate | Sampled


@dataclass(frozen=True, eq=False)
class Run:
    """One fit from one start."""

    beliefs: Beliefs
    elbo: list[float]
    objective: float  # what restarts are compared by
    converged: bool


def movement(before: list[Tensor], after: list[Tensor]) -> float:
    """The mean absolute difference between two sets of probabilities."""
    total = sum(torch.dist(old, new, p=1).item() for old, new in zip(before, after, strict=True))
    return total / max(sum(values.numel() for values in after), 1)

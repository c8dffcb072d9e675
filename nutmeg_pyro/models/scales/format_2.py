"""The scales of results saved in format 2, which must go on predicting as they did.

No new fit uses them. Change nothing here.
"""

import math

import pyro.distributions as dist
import torch
from pyro import deterministic, sample
from torch import Tensor

from nutmeg_pyro.language.distributions import Categorical, ordered_logits
from nutmeg_pyro.models.scales.base import Scale, Views

SHARPNESS = (1.0, 0.75, 1.5)
LEAN_ODDS = 10.0
REDRAW_ODDS = 8.0  # of ignoring the consensus altogether
CERTAIN = 100.0  # log-odds that leave room only for a gold label

LEVELS = 10  # or two for each label, if that is more
REACH = 4.5  # logits by which the levels typically pass the outer cutpoints
WIDEST_LEAN, TYPICAL_LEAN = 2.4, 1.2  # logits
MIDDLE_BIAS = (-2.5, 1.5)  # manners that shun or favour all but the two end labels
SHIFT_ODDS = {0: 16.0, -1: 4.0, 1: 4.0, -2: 2.0, 2: 2.0, -4: 1.0, 4: 1.0}
MIRROR_ODDS = 2.0

TILT = 1.5  # logits
MOST_TILTED_AWAY = 10  # with more classes, avoiding one of them hardly shows


class _Format2(Scale):
    """Clarity had no site of its own, and the label followed the mean lean."""

    size: int

    def consensus(self, levels: Categorical) -> Categorical:
        return levels

    def table(self) -> Tensor:
        leans, manners = torch.arange(len(self.leans)), torch.arange(len(self.sharpness))
        return self.answers(leans[:, None], manners)

    def answers(self, lean: Tensor, manner: Tensor) -> Tensor:
        raise NotImplementedError

    def typical(self, views: Views) -> Categorical:
        return self.truth(views.lean, views.crowd_lean)

    def truth(self, lean: Tensor, crowd: Tensor) -> Categorical:
        raise NotImplementedError


class Ordered(_Format2):
    """Severity is a level on a grid that spans the cutpoints, and a lean shifts it."""

    parts = 4  # of a level, so that the label can change within one

    def __init__(self, n_labels: int) -> None:
        self.size = self.n_levels = max(LEVELS, 2 * n_labels)
        cutpoints = torch.zeros(min(n_labels - 1, 1))
        if n_labels > 2:
            gap = dist.LogNormal(math.log(1.5), 1.0).expand([n_labels - 2]).to_event(1)
            cutpoints = torch.cat([cutpoints, sample("cutpoint_gaps", gap).cumsum(-1)])
        self.cutpoints = deterministic("cutpoints", cutpoints, event_dim=1)
        reach = sample("reach", dist.LogNormal(math.log(REACH), 0.3).expand([2]).to_event(1))
        self.step = (cutpoints[-1:].sum() + reach.sum()) / (self.size - 1)
        self.levels = self.step * torch.arange(self.size) - reach[0]

        leans = torch.linspace(-WIDEST_LEAN, WIDEST_LEAN, 9)
        self.leans = leans[:, None]
        self.lean_odds = 0.5 + LEAN_ODDS * (-0.5 * (leans / TYPICAL_LEAN) ** 2).softmax(0)
        biases = MIDDLE_BIAS if n_labels > 2 else ()
        self.sharpness = torch.tensor([*SHARPNESS, *(1.0 for _ in biases)])
        label = torch.arange(n_labels)
        middle = (label > 0) & (label < n_labels - 1)
        self.bias = torch.tensor([*(0.0 for _ in SHARPNESS), *biases])[:, None] * middle

    def moves(self) -> tuple[Tensor, Tensor]:
        level, to = torch.arange(self.size), torch.eye(self.size)
        shifted = [to[(level + by).clamp(0, self.size - 1)] for by in SHIFT_ODDS]
        return _with_redraws([*shifted, to.flip(0)], [*SHIFT_ODDS.values(), MIRROR_ODDS])

    def answers(self, lean: Tensor, manner: Tensor) -> Tensor:
        felt = self.levels + self.leans[lean]
        logits = ordered_logits(felt, self.cutpoints, self.sharpness[manner][..., None])
        return (logits + self.bias[manner][..., None, :]).softmax(-1)

    def strictness(self, lean: Tensor) -> Tensor:
        return lean[..., 0]

    def truth(self, lean: Tensor, crowd: Tensor) -> Categorical:
        """The median answer at each subpopulation's lean, by part of a level and severity."""
        part = (torch.arange(self.parts) + 0.5) / self.parts - 0.5
        felt = lean[..., None] + self.step * part[:, None] + self.levels
        median = (felt[..., None] > self.cutpoints).sum(-1, keepdim=True)
        distance = (torch.arange(len(self.cutpoints) + 1) - median).abs()
        return Categorical(logits=-CERTAIN * distance.clamp(max=3))


class Unordered(_Format2):
    """Severity is a class and a clarity, and a lean is a tilt towards or away from one class."""

    def __init__(self, n_labels: int) -> None:
        self.n_labels, self.size, own = n_labels, 2 * n_labels, torch.eye(n_labels)
        self.n_levels = self.size
        right = torch.tensor([0.95, 0.6])[:, None, None]  # when clear, and when doubtful
        typical = right * own + (1 - right) * (1 - own) / max(n_labels - 1, 1)
        answers = sample("answers", dist.Dirichlet(1 + 10 * typical).to_event(2))
        # A state's own class stays its likeliest answer, or a gold label could redefine it.
        ceiling = answers.diagonal(dim1=-2, dim2=-1)[..., None] * (0.99 + own)
        self.logits = answers.minimum(ceiling).log().flatten(0, 1)

        # Between two classes, towards one is away from the other, so tilts differ in size instead.
        sizes = (
            (0.5, 1, 1.5, 2.2) if n_labels == 2 else (1, -1)[: 1 + (n_labels <= MOST_TILTED_AWAY)]
        )
        tilts = torch.cat([size * own for size in sizes])
        self.leans = TILT * torch.cat([torch.zeros(1, n_labels), tilts])
        shares = torch.tensor([0.5] + [0.5 / len(tilts)] * len(tilts))
        self.lean_odds = 0.5 + LEAN_ODDS * shares
        self.sharpness = torch.tensor(SHARPNESS)

    def moves(self) -> tuple[Tensor, Tensor]:
        to, rest = torch.eye(self.size), 1 - torch.eye(self.n_labels)
        other_clarity = to.roll(self.n_labels, 1)
        other_class = torch.kron(torch.eye(2), rest / max(self.n_labels - 1, 1))
        return _with_redraws([to, other_clarity, other_class], [24.0, 4.0, 4.0])

    def answers(self, lean: Tensor, manner: Tensor) -> Tensor:
        logits = self.sharpness[manner][..., None, None] * self.logits
        return (logits + self.leans[lean][..., None, :]).softmax(-1)

    def strictness(self, lean: Tensor) -> Tensor:
        """Only two classes give a lean a direction."""
        return lean[..., 1] - lean[..., 0] if self.n_labels == 2 else lean[..., 0] * math.nan

    def truth(self, lean: Tensor, crowd: Tensor) -> Categorical:
        """The likeliest answer. A tilt that the whole crowd has is its error, not its view."""
        likeliest = (self.logits + (lean - crowd)[:, None, None]).argmax(-1, keepdim=True)
        return Categorical(logits=-3 * CERTAIN * (likeliest != torch.arange(self.n_labels)))


def _with_redraws(tables: list[Tensor], odds: list[float]) -> tuple[Tensor, Tensor]:
    """Moves × consensus × severity, and the odds of each, with a move to each fixed severity."""
    size = len(tables[0])
    redraws = torch.eye(size)[:, None].expand(-1, size, -1)
    return torch.cat([torch.stack(tables), redraws]), torch.tensor(
        odds + [REDRAW_ODDS / size] * size
    )

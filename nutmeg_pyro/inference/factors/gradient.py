"""Factors that climb the gradient in a site's unconstrained space: Gaussians and points."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.distributions import biject_to, constraints

from nutmeg_pyro.errors import DataError
from nutmeg_pyro.inference.factors.base import Factor, Pace
from nutmeg_pyro.inference.factors.optimisers import Adam, Rprop
from nutmeg_pyro.inference.likelihood.problem import Problem
from nutmeg_pyro.inference.posterior.beliefs import KEPT_DRAWS, Beliefs
from nutmeg_pyro.inference.posterior.earlier import Earlier
from nutmeg_pyro.inference.program.execution import Values
from nutmeg_pyro.language.aligned import plain
from nutmeg_pyro.language.block import Level
from nutmeg_pyro.language.priors import support_of

FIRST_SCALE = 0.1
SUMMARY_DRAWS = 200
SUMMARY_ENTRIES = 10_000_000


class Point(Factor):
    """A posterior mode."""

    method = "mode"

    def __init__(self, name: str, problem: Problem, optimiser: Adam | Rprop) -> None:
        self.name, self.optimiser, self.site = name, optimiser, problem.program.sites[name]
        support = support_of(self.site.fn)
        try:
            self.transform = biject_to(support)
        except NotImplementedError:
            raise DataError(
                f"The prior on {name!r} lies on {support}, which cannot be fitted. Choose another."
            ) from None
        self.runs_over, self.loc, self.present = self.site.runs_over, self._start(), None
        while support.event_dim and hasattr(support, "base_constraint"):
            support = support.base_constraint
        bounded = hasattr(support, "upper_bound") or support is constraints.simplex
        self.is_watched = bounded and "annotators" in self.site.plates
        if level := self.site.level:
            self.loc = self.loc.expand(problem.size(level), *self.loc.shape).clone()
        if level in (Level.ITEM, Level.CELL):
            known = problem.known[:-1]
            self.present = torch.as_tensor(known.any(1) if level == Level.ITEM else known.ravel())

    def _start(self) -> Tensor:
        """The prior's mean, or failing that its median over all annotators alike."""
        fn, site = self.site.fn, self.site
        shape = fn.event_shape if site.level else site.value.shape
        try:
            mean = plain(fn.mean).detach()
            loc = self.transform.inv(mean.reshape(-1, *shape)[0])
            if loc.isfinite().all():
                return loc.clone()
        except NotImplementedError:
            pass
        count = max(1001 // fn.batch_shape.numel(), 3)
        draws = plain(fn.sample(torch.Size([count]))).reshape(-1, *fn.event_shape)
        median = self.transform.inv(draws).median(0).values
        return median.expand(self.transform.inverse_shape(shape)).clone()

    def resume(self, earlier: Earlier) -> bool:
        draws = earlier.beliefs.draws.get(self.name)
        if draws is None or draws.dim() <= self.transform.codomain.event_dim:
            return False
        return self._resume(earlier, self.transform.inv(draws.to(self.loc)))

    def _resume(self, earlier: Earlier, free: Tensor) -> bool:
        loc = earlier.carried(self.runs_over, free.mean(0), self.loc)
        if loc is not None:
            self.loc = loc
            if not self.runs_over:  # an item's or annotator's own may still have far to go
                self.optimiser.shorten()
        return loc is not None

    def supply(self, values: Values, centre: bool = False) -> Tensor | float:
        if centre:
            values.latents[self.name] = self.transform(self.loc)
            return 0.0
        return self._supply(values, self.loc)

    def _supply(self, values: Values, free: Tensor) -> float:
        # Blocks add their gradients up in a leaf, so the transform is differentiated once.
        self.free = free.detach().requires_grad_()
        self.value = self.transform(self.free)
        self.leaf = values.latents[self.name] = self.value.detach().requires_grad_()
        return 0.0

    def _gradient(self, extra: Tensor | float = 0.0) -> Tensor:
        gradient = torch.zeros_like(self.leaf) if self.leaf.grad is None else self.leaf.grad
        return torch.autograd.grad((self.value * gradient).sum() + extra, self.free)[0]

    def update(self, pace: Pace) -> None:
        self.loc = self.loc + self.optimiser.step(self._gradient(), pace.rate)

    def watched(self) -> list[Tensor]:
        return [self.transform(self.loc)] if self.is_watched else []

    def drifting(self) -> bool:
        return self.optimiser.drifting()

    def _masked(self, values: Tensor, fill: float) -> Tensor:
        """`values`, with `fill` for the items or cells that nobody annotated."""
        if self.present is None:
            return values
        return torch.where(self.present.view(-1, *[1] * (values.dim() - 1)), values, fill)

    def conclude(self, beliefs: Beliefs) -> None:
        beliefs.draws[self.name] = self._masked(self.transform(self.loc), math.nan)[None]


class Gaussian(Point):
    """Independent normals, fitted through one draw per step."""

    method = "Gaussian"
    noisy = True

    def __init__(self, name: str, problem: Problem, optimiser: Adam) -> None:
        super().__init__(name, problem, optimiser)
        self.log_scale = torch.full_like(self.loc, math.log(FIRST_SCALE))
        # Noise is dealt out by rank, so that it follows an annotator whatever their name.
        (item, annotator, group), data = problem.ranks, problem.data
        ranks = {"item": item, "annotator": annotator, "subpopulation": group}
        if self.site.level == Level.CELL:
            ranks["cell"] = (item[:, None] * len(group) + group).ravel()
        elif self.site.level == Level.ANNOTATION:
            ranks["annotation"] = np.lexsort((annotator[data.annotator], item[data.item])).argsort()
        self.ranks = {dim: torch.as_tensor(ranks[what]) for dim, what in self.runs_over.items()}

    def _resume(self, earlier: Earlier, free: Tensor) -> bool:
        spread = earlier.carried(self.runs_over, free.std(0, correction=0).log(), self.log_scale)
        self.log_scale = self.log_scale if spread is None else spread
        return super()._resume(earlier, free)

    def _noise(self, *count: int) -> Tensor:
        noise = torch.randn((*count, *self.loc.shape), dtype=torch.float32).double()
        for dim, rank in self.ranks.items():
            noise = noise.index_select(dim + len(count), rank)
        return noise

    def supply(self, values: Values, centre: bool = False) -> Tensor | float:
        if centre:
            return super().supply(values, centre)
        self.noise, self.scale = self._noise(), self.log_scale.exp()
        self._supply(values, self.loc + self.scale * self.noise)
        jacobian = self.transform.log_abs_det_jacobian(self.free, self.value)
        self.jacobian = self._masked(jacobian, 0.0).sum()
        entropy = self.log_scale + (self.noise**2 + math.log(2 * math.pi)) / 2
        return self.jacobian.detach() + self._masked(entropy, 0.0).sum()

    def update(self, pace: Pace) -> None:
        # The path derivative of the entropy alone, whose noise cancels the model's at the optimum.
        gradient = self._masked(self._gradient(self.jacobian) + self.noise / self.scale, 0.0)
        step = self.optimiser.step(
            torch.stack([gradient, gradient * self.noise * self.scale]), pace.rate
        )
        self.loc, self.log_scale = self.loc + step[0], self.log_scale + step[1]

    def conclude(self, beliefs: Beliefs) -> None:
        count = min(max(SUMMARY_ENTRIES // max(self.loc.numel(), 1), KEPT_DRAWS), SUMMARY_DRAWS)
        noise = self._noise(count // 2)
        noise = torch.stack([noise, -noise], 1).flatten(0, 1)
        draws = self.transform(self.loc + self.log_scale.exp() * noise)
        beliefs.draws[self.name] = self._masked(draws.movedim(0, -1), math.nan).movedim(-1, 0)


class Parameter(Point):
    """A `pyro.param`: a point without a prior."""

    method = "parameter"

    def __init__(self, name: str, problem: Problem, optimiser: Adam | Rprop) -> None:
        self.name, self.optimiser = name, optimiser
        self.loc, self.transform, self.holder = problem.program.parameters[name]
        self.runs_over, self.present, self.is_watched = {}, None, False

    def _supply(self, values: Values, free: Tensor) -> float:
        super()._supply(values, free)
        if self.holder is not None:
            self.leaf, self.holder.grad = self.holder, None
        return 0.0

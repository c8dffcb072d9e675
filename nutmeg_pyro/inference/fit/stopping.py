"""When a fit has converged: `Steady` without sampling noise, and `Noisy` with it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass
class Steady:
    """Several steps in a row must be small, since momentum can pass slowly through a turn."""

    exact: bool  # every step is coordinate ascent
    point: bool  # every site is a point estimate
    n_annotations: int
    near: bool = False  # the fit began beside an optimum, and so has no plateau to cross

    max_steps, window, quiet_steps = 2000, 1, 3
    INEXACT, POSTERIORS, POINTS, LEAST = 1e-3, 2.5e-3, 2.5e-4, 1e-8
    NEAR_POSTERIORS, NEAR_POINTS, SMALL_DATA = 3e-4, 1e-4, 50_000

    def tolerance(self, steps: int) -> float:
        """The longer a fit has taken, the further a small step leaves it from its limit.

        Point estimates and small data have longer plateaus, and are cheap to settle further.
        """
        if not self.exact:
            return self.INEXACT
        size = min(self.n_annotations / self.SMALL_DATA, 1)
        far = (self.POINTS if self.point else self.POSTERIORS) / max(steps, 1) * size**2
        near = self.NEAR_POINTS if self.point else self.NEAR_POSTERIORS
        return max(far, self.near * near, self.LEAST)


@dataclass
class Noisy:
    """Whenever a window's gradients are only noise, the rate falls and the states are compared."""

    near: bool = False

    max_steps, window, quiet_steps = 3000, 20, 1
    DECAY, TOLERANCE = 3, 2e-3

    def tolerance(self, steps: int) -> float:
        return self.TOLERANCE


def movement(before: list[list[Tensor]], now: list[list[Tensor]]) -> float:
    """The largest mean absolute change in any of these lists of probabilities."""
    if len(before) != len(now):
        return math.inf
    moved = [
        sum(torch.dist(a, b, p=1).double() for a, b in zip(old, new, strict=True))
        / max(sum(values.numel() for values in new), 1)
        for old, new in zip(before, now, strict=True)
    ]
    return torch.stack(moved).max().item()  # type: ignore[arg-type]

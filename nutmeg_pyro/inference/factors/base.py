"""What the loop asks of a factor."""

from dataclasses import dataclass

from torch import Tensor

from nutmeg_pyro.inference.posterior.beliefs import Beliefs
from nutmeg_pyro.inference.posterior.earlier import Earlier
from nutmeg_pyro.inference.program.execution import Values


@dataclass(frozen=True)
class Pace:
    #: The share of a full step to take. It falls as a fit with sampling noise settles.
    rate: float = 1.0
    momentum: float = 0.0


class Factor:
    """The posterior of one site. Each step calls `supply`, and `update` once gradients are in."""

    #: How the run describes it.
    method: str
    #: Whether its values are random draws.
    noisy = False

    def resume(self, earlier: Earlier) -> bool:
        """Begin where an earlier fit ended, and say whether that could be done."""
        return False

    def supply(self, values: Values, centre: bool = False) -> Tensor | float:
        """Put a leaf tensor in `values.latents`, and return this site's own part of the objective.

        The engine scores the prior at a plain value, so that part is just the entropy. At the
        `centre`, give a value without sampling noise; no update follows.
        """
        raise NotImplementedError

    def update(self, pace: Pace) -> None:
        """Take a step, from the objective's gradient in that leaf's `.grad`."""
        raise NotImplementedError

    def retreat(self) -> None:
        """Take back the last step's momentum."""

    def watched(self) -> list[Tensor]:
        """The annotators' probabilities. Others may drift along a ridge that changes no answer."""
        return []

    def drifting(self) -> bool:
        """Whether the gradient has kept pointing one way since this was last asked."""
        return False

    def conclude(self, beliefs: Beliefs) -> None:
        """Record the posterior. `beliefs.draws[name]`, with a draw per row, suits any family."""
        raise NotImplementedError

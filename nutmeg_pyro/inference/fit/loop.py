"""The fitting loop. `Loop.evaluate` is one step's pass over the data."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nutmeg_pyro.errors import DataError
from nutmeg_pyro.inference.factors.base import Pace
from nutmeg_pyro.inference.factors.cavity import Cavity
from nutmeg_pyro.inference.factors.conjugate import Conjugate
from nutmeg_pyro.inference.factors.plan import Plan
from nutmeg_pyro.inference.fit.starts import resumed_guess
from nutmeg_pyro.inference.fit.stopping import Noisy, Steady, movement
from nutmeg_pyro.inference.likelihood.marginal import marginal_log_likelihood, on_truth
from nutmeg_pyro.inference.likelihood.scores import Scores
from nutmeg_pyro.inference.likelihood.table import AnswerTable
from nutmeg_pyro.inference.posterior.beliefs import Beliefs
from nutmeg_pyro.inference.posterior.earlier import Earlier
from nutmeg_pyro.inference.program.execution import Values

NEAR = 0.2  # the largest share of changed annotations that leaves a warm start near its end


@dataclass(frozen=True, eq=False)
class Run:
    """One fit from one start."""

    beliefs: Beliefs
    elbo: list[float]
    objective: float  # what restarts are compared by
    converged: bool
    methods: dict[str, str]  # how each site was fitted


def finite(elbo: float, step: int) -> float:
    if not math.isfinite(elbo):
        raise DataError(
            f"The ELBO became {elbo} at step {step}. Lower learning_rate, and "
            "check that the model gives every observed label some probability."
        )
    return elbo


class Loop:
    """A fit in progress. `guess`, log-weights as items × groups × labels, steers its start."""

    def __init__(self, plan: Plan, guess: Tensor | None) -> None:
        self.problem, self.by_site, self.guess = plan.problem, plan.factors(), guess
        self.factors = list(dict.fromkeys(self.by_site.values()))
        self.cavity = next((f for f in self.factors if isinstance(f, Cavity)), None)
        self.noisy = any(factor.noisy for factor in self.factors)
        self.exact = all(isinstance(factor, Conjugate) for factor in self.factors)
        point = self.problem.model.point_estimates is True
        self.rule = Noisy() if self.noisy else Steady(self.exact, point, len(self.problem.data))
        self.history: list[float] = []
        self.rate, self.streak, self.quiet = 1.0, -1, 0
        self._watched: list[list[Tensor]] = []

    def evaluate(
        self, guess: Tensor | None = None, centre: bool = False
    ) -> tuple[float, list[Tensor]]:
        """The objective, whose gradient stays with the factors, and each cell's posterior.

        At the `centre` there is no sampling noise, and nothing is learned.
        """
        problem, cavity, values, cells = self.problem, self.cavity, Values(), list[Tensor]()
        total = sum((factor.supply(values, centre) for factor in self.factors), torch.zeros(()))
        scores = Scores(problem, values)
        table, (priors, profile_prior) = AnswerTable(scores), scores.shared.priors()
        if cavity:
            cavity.open(profile_prior)
        for block in problem.blocks:
            evidence = table.evidence(block, cavity.send(block.rows) if cavity else ())
            evidence.by_cell.register_hook(cells.append)
            extra = [] if guess is None else [on_truth(problem, block, guess)]
            value = marginal_log_likelihood(scores, block, evidence.by_cell, extra)
            value = value * problem.program.weight
            value.backward()  # frees the block's graph, so memory does not grow with the data
            total = total + value.detach()
            if cavity and len(block.rows) and not centre:
                cavity.receive(block.rows, evidence.messages())
        if not centre:
            priors = priors + cavity.close(profile_prior) if cavity else priors
            scores.backward(priors)
        return (total + priors.detach()).item(), cells

    def resume(self, earlier: Earlier) -> None:
        """Begin where an earlier fit ended, before the first step."""
        resumed = all([factor.resume(earlier) for factor in self.factors])  # noqa: C419
        self.guess = resumed_guess(self.problem, earlier, resumed)
        if resumed and earlier.summary.get("converged") and earlier.novelty < NEAR:
            self.rule.near, self.rate = True, 1 / Noisy.DECAY if self.noisy else 1.0

    def run(
        self, max_steps: int | None, tolerance: float | None, tick: Callable[[], object]
    ) -> Run:
        """Step until convergence or `max_steps` in all. It can be called again to go further."""
        rule, history = self.rule, self.history
        if not history and not self.noisy and self.guess is not None:
            self.evaluate(self.guess)
            self._update()
            self.guess = None  # it is as large as the result
        step = self._noisy_step if self.noisy else self._steady_step
        while len(history) < (max_steps or rule.max_steps) and self.quiet < rule.quiet_steps:
            self._record(step(tolerance or rule.tolerance(len(history))))
            tick()
        beliefs = Beliefs()
        for factor in self.factors:
            factor.conclude(beliefs)
        objective = float(np.mean(history[-rule.window :]))
        methods = {name: factor.method for name, factor in self.by_site.items()}
        return Run(beliefs, list(history), objective, self.quiet >= rule.quiet_steps, methods)

    def _steady_step(self, tolerance: float) -> float:
        """With Nesterov momentum, dropped whenever the objective falls."""
        elbo, cells = self.evaluate()
        last = self.history[-1] if self.history else -math.inf
        if self.streak > 0 and not elbo >= last - 1e-12 * abs(last):
            self.streak = -1
            if self.exact:  # so the fall is the momentum's fault
                for factor in self.factors:
                    factor.retreat()
                self.streak = 0
                return last
        still = self._movement(cells) < tolerance and not self._drifting()
        self.quiet, self.streak = self.quiet + 1 if still else 0, self.streak + 1
        self._update(self.streak / (self.streak + 3))
        return elbo

    def _noisy_step(self, tolerance: float) -> float:
        steps = len(self.history) + 1
        elbo = self.evaluate(self.guess if steps <= Noisy.window // 2 else None)[0]
        self._update()
        if steps % Noisy.window == 0 and not self._drifting():
            self.quiet = int(self._movement(self.evaluate(centre=True)[1]) < tolerance)
            self.rate /= Noisy.DECAY
        return elbo

    def _record(self, elbo: float) -> None:
        self.history.append(finite(elbo, len(self.history) + 1))

    def _update(self, momentum: float = 0.0) -> None:
        for factor in self.factors:
            factor.update(Pace(self.rate, momentum))

    def _drifting(self) -> bool:
        return any([factor.drifting() for factor in self.factors])  # noqa: C419  (each one resets)

    def _movement(self, cells: list[Tensor]) -> float:
        now = [cells, *([values] for factor in self.factors for values in factor.watched())]
        before, self._watched = self._watched, now
        return movement(before, now)

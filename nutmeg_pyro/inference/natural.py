"""Unit natural-gradient steps: prior + expected counts, with the counts from autograd."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from nutmeg_pyro.inference.beliefs import Conjugate, Run, last_sum, log_tables, movement
from nutmeg_pyro.inference.block import Level
from nutmeg_pyro.inference.conjugacy import conjugate_priors
from nutmeg_pyro.inference.problem import Problem
from nutmeg_pyro.inference.tables import Tables

MAX_STEPS = 2000
QUIET_STEPS = 3  # in a row, since momentum can pass slowly through a turn
LONGEST_LEAP = 1.0  # in log counts


def default_tolerance(n_annotations: int, steps: int, point: bool) -> float:
    """The longer a fit has taken, the further a small step leaves it from its limit.

    Point estimates and small data sets have longer plateaus, and are cheap to settle further.
    """
    return max((2.5e-4 if point else 2.5e-3) / steps * min(n_annotations / 50_000, 1) ** 2, 1e-8)


class Step(NamedTuple):
    elbo: float  # at the counts that went in
    truth: list[Tensor]  # likewise, block by block
    counts: Tensor


class NaturalStep:
    """The map from one vector of expected counts to the next."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.point = problem, problem.model.point_estimates
        self.priors, self.binary = conjugate_priors(problem.structure)
        self.sizes = [prior.numel() for prior in self.priors.values()]
        self.log_normaliser = sum(map(_log_beta, self.priors.values()))

    def concentrations(self, counts: Tensor) -> dict[str, Tensor]:
        parts = zip(self.priors.items(), counts.split(self.sizes), strict=True)
        return {name: prior + part.view_as(prior) for (name, prior), part in parts}

    def __call__(self, counts: Tensor, tilt: Tensor | None = None) -> Step:
        problem, posterior = self.problem, self.concentrations(counts)
        logs = {name: log_tables(c, self.point) for name, c in posterior.items()}
        elbo = -self.log_normaliser
        for name, own in posterior.items():
            # The log prior at a point estimate, or minus the KL divergence from the prior.
            weight = self.priors[name] - (1 if self.point else own)
            elbo += torch.vdot(weight.flatten(), logs[name].flatten()).item()
            elbo += 0 if self.point else _log_beta(own)
            logs[name].requires_grad_().grad = torch.zeros_like(own)

        tables, truth = Tables(logs, self.binary), []
        for block in problem.blocks:
            pull = None if tilt is None else problem.cell_values(tilt, block)
            value, probes = problem.log_likelihood(block, tables, probe=["truth"], tilt=pull)
            value.backward()  # frees the block's graph, so memory does not grow with the data
            elbo += value.item()
            marginal = probes["truth"].grad
            assert marginal is not None
            truth.append(
                marginal * block.real[Level.CELL] if Level.CELL in block.real else marginal
            )
        grads = [log.grad.flatten() for log in logs.values() if log.grad is not None]
        return Step(elbo, truth, torch.cat([counts[:0], *grads]))

    def means(self, counts: Tensor) -> list[Tensor]:
        """The annotators' latents. Others may drift along a ridge that changes no answer."""
        sites = self.problem.structure.sites
        posterior = self.concentrations(counts).items()
        return [
            own / last_sum(own) for name, own in posterior if "annotators" in sites[name].plates
        ]


def _log_beta(concentration: Tensor) -> float:
    return (concentration.lgamma().sum() - last_sum(concentration).lgamma().sum()).item()


def fit_natural(
    problem: Problem,
    tilt: Tensor,
    max_steps: int | None,
    tolerance: float | None,
    tick: Callable[[], object],
) -> Run:
    """Iterate the natural step with Nesterov momentum, dropped whenever it lowers the ELBO.

    The momentum acts on log counts, because the slow directions are counts decaying to zero.
    """
    step = NaturalStep(problem)
    counts = step(torch.zeros(sum(step.sizes)), tilt).counts
    best, accepted, means = step(counts), counts, step.means(counts)
    history, counts, streak, quiet = [best.elbo], best.counts, 0, 0
    while len(history) < (max_steps or MAX_STEPS) and quiet < QUIET_STEPS:
        latest = step(counts)
        tick()
        if streak and not latest.elbo >= best.elbo - 1e-12 * abs(best.elbo):
            counts, streak = best.counts, 0
        else:
            before, means = means, step.means(counts)
            moved = max(
                movement(best.truth, latest.truth),
                *(movement([old], [new]) for old, new in zip(before, means, strict=True)),
                0.0,
            )
            limit = tolerance or default_tolerance(len(problem.data), len(history), step.point)
            quiet = quiet + 1 if moved < limit else 0
            accepted, streak = counts, streak + 1
            leap = ((latest.counts + 1e-9) / (best.counts + 1e-9)).log_() * (streak / (streak + 3))
            counts, best = latest.counts * leap.clamp_(-LONGEST_LEAP, LONGEST_LEAP).exp_(), latest
        history.append(best.elbo)
    beliefs = Conjugate(step.concentrations(accepted), step.binary, step.point)
    return Run(beliefs, history, best.elbo, converged=quiet >= QUIET_STEPS)

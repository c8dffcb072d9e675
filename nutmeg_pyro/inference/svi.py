"""Stochastic variational inference with an automatic guide, for any model."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyro
import torch
from pyro import poutine
from pyro.infer import SVI
from pyro.infer.autoguide import AutoDelta, AutoNormal, init_to_mean, init_to_median
from pyro.nn import PyroModule
from torch import Tensor

from nutmeg_pyro.errors import DataError
from nutmeg_pyro.inference.beliefs import INTERVAL, Run, Sampled, Summary, movement
from nutmeg_pyro.inference.block import Block, Level
from nutmeg_pyro.inference.handlers import Apportion, Enumerate, Substitute
from nutmeg_pyro.inference.problem import Problem, enumerated_elbo
from nutmeg_pyro.inference.structure import single_slot

MAX_STEPS = 3000
TOLERANCE = 2e-3
WINDOW = 20  # steps between checks; the first window is tilted towards the votes
DECAY = 3
BETAS = (0.8, 0.95)
KEPT_DRAWS = 32  # averaged over for discrete posteriors and predictions
SUMMARY_DRAWS = 200
SUMMARY_ENTRIES = 30_000_000


class Guide:
    """One automatic guide for the global latents, and one per block for the local ones."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        sites = problem.structure.sites
        names = problem.structure.named("continuous")
        self.local_names = [name for name in names if sites[name].level]
        self.slot = single_slot(problem.population)
        guides = [self._automatic([n for n in names if n not in self.local_names], self.slot)]
        if self.local_names:
            guides += [self._automatic(self.local_names, block) for block in problem.blocks]
        # A common parent gives each guide's parameters their own names in the store.
        self.shared, *self.local = PyroModule[torch.nn.ModuleList](guides)
        for guide in guides:
            guide()

    def _automatic(self, names: list[str], block: Block) -> Any:
        model = poutine.block(
            lambda: self.problem.model(block), expose_fn=lambda msg: msg["name"] in names
        )
        start = init_to_mean(fallback=init_to_median(num_samples=101))
        auto = AutoDelta if self.problem.model.point_estimates else AutoNormal
        return auto(model, init_loc_fn=start)

    def __call__(self, n: int) -> None:
        with Apportion(self.problem.blocks[n]):
            self.shared()
            if self.local:
                self.local[n]()

    @torch.no_grad()
    def values(self, centre: bool = False) -> dict[str, Tensor]:
        """A draw, or the guide's centre, with local latents as flat arrays over the data."""
        problem = self.problem
        values = {name: pyro.param(name).detach() for name in problem.structure.parameters}
        values |= self.shared.median() if centre else self.shared()
        for guide, block in zip(self.local, problem.blocks, strict=False):
            for name, value in (guide.median() if centre else guide()).items():
                site = problem.structure.sites[name]
                event, size = site.fn.event_shape, problem.size(site.level)
                if name not in values:
                    values[name] = torch.full((size, *event), math.nan)
                shape = block.shape(site.level)
                real = block.real.get(site.level, torch.tensor(True)).expand(shape)
                real = real & (block.position(site.level) < size)
                values[name][block.position(site.level)[real]] = value.expand(*shape, *event)[real]
        return {name: value.detach().clone() for name, value in values.items()}


def fit_svi(
    problem: Problem,
    tilt: Tensor,
    max_steps: int | None,
    tolerance: float | None,
    learning_rate: float,
    tick: Callable[[], object],
) -> Run:
    """Run Adam, cutting its rate whenever a window of steps fails to raise the ELBO."""
    guide, objective, history = Guide(problem), enumerated_elbo(), list[float]()

    def model(n: int) -> None:
        block = problem.blocks[n]
        pull = problem.cell_values(tilt, block) if len(history) < WINDOW else None
        with Apportion(block), Enumerate(block, tilt=pull):
            problem.model(block)

    def loss_and_grads(model: Any, guide: Any) -> float:
        return sum(objective.loss_and_grads(model, guide, n) for n in range(len(problem.blocks)))

    adam = pyro.optim.Adam({"lr": learning_rate, "betas": BETAS})
    svi = SVI(model, guide, adam, objective.loss, loss_and_grads)
    state, converged = None, False
    while len(history) < (max_steps or MAX_STEPS) and not converged:
        history.append(-svi.step())
        tick()
        if not math.isfinite(history[-1]):
            raise DataError(
                f"The ELBO became {history[-1]} at step {len(history)}. Lower learning_rate, and "
                "check that the model gives every observed label some probability."
            )
        if len(history) % WINDOW or len(history) < 3 * WINDOW:
            continue
        earlier, latest = np.reshape(history[-2 * WINDOW :], (2, WINDOW))
        stalled = latest.mean() - earlier.mean() <= np.diff(latest).std() / math.sqrt(WINDOW)
        previous, state = state, _state(problem, guide.values(centre=True))
        if previous is not None:
            converged = max(map(movement, previous, state)) < (tolerance or TOLERANCE)
        if stalled:
            for optimiser in adam.optim_objs.values():
                optimiser.param_groups[0]["lr"] /= DECAY
    return Run(_beliefs(problem, guide), history, float(np.mean(history[-WINDOW:])), converged)


def _state(problem: Problem, values: dict[str, Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """What must stop moving: the probabilities of the truth, and the annotators' reliability."""
    truth = []
    for block in problem.blocks:
        value, probes = problem.log_likelihood(block, Substitute(values, block), probe=["truth"])
        (marginal,) = torch.autograd.grad(value, probes["truth"])
        truth.append(marginal * block.real.get(Level.CELL, 1))
    return truth, [values[name] for name in ("competence", "confusion") if name in values]


def _beliefs(problem: Problem, guide: Guide) -> Sampled:
    sites, point = problem.structure.sites, problem.model.point_estimates
    derived = [name for name in problem.structure.named("deterministic") if not sites[name].level]

    def draw() -> dict[str, Tensor]:
        values = guide.values()
        if derived:
            with torch.no_grad(), poutine.trace() as tracer, Substitute(values, guide.slot):
                problem.model(guide.slot)
            values |= {name: tracer.trace.nodes[name]["value"] for name in derived}
        return values

    draws = [draw()]
    if not point:
        affordable = SUMMARY_ENTRIES // max(sum(v.numel() for v in draws[0].values()), 1)
        draws += [draw() for _ in range(min(max(affordable, KEPT_DRAWS), SUMMARY_DRAWS) - 1)]
    kept, summaries = {}, {}
    for name in list(draws[0]):
        stacked = torch.stack([values.pop(name) for values in draws])
        if name not in derived:
            kept[name] = stacked[:KEPT_DRAWS].clone()
        array = stacked.double().numpy(force=True)
        if point or name in problem.structure.parameters:
            summaries[name] = Summary.of_point(array[0])
        else:
            low, high = np.quantile(array, INTERVAL, axis=0)
            summaries[name] = Summary(array.mean(0), array.std(0), low, high)
    return Sampled(kept, summaries)

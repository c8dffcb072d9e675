"""Choose among a model's variants, and among starts: the one from the votes, and any restarts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from nutmeg_pyro.data.annotations import Annotations
from nutmeg_pyro.errors import DataError, require_choice, require_count, require_positive
from nutmeg_pyro.inference.beliefs import Beliefs
from nutmeg_pyro.inference.conjugacy import obstacles
from nutmeg_pyro.inference.earlier import Earlier
from nutmeg_pyro.inference.loop import Loop, Plan, Run
from nutmeg_pyro.inference.posterior import leave_one_out_loss, marginals
from nutmeg_pyro.inference.problem import Problem, population_of
from nutmeg_pyro.inference.start import STRONGEST, refuted, starting_tilt
from nutmeg_pyro.language.model import Model

#: Steps after which variants are compared, and the share of the loss by which one may trail.
HEATS = {8: 0.015, 30: 0.0}
VARIANT_MARGIN = 0.005  # a later variant must lower the loss by this share
PILOT = 50_000  # annotations
RECONSIDER = 1.5  # a warm start compares variants again once the data have grown by this factor
RESTART_MARGIN = 0.5  # nats: a smaller gain is no reason to leave the start from the votes
SWAP_MARGIN = 1e-4  # as a share of the objective, and at least 1


@dataclass(frozen=True)
class Settings:
    """The arguments of `nm.fit` that steer inference."""

    seed: int
    device: torch.device
    inference: str = "auto"
    restarts: int = 0
    max_steps: int | None = None
    tolerance: float | None = None
    learning_rate: float = 0.2

    def __post_init__(self) -> None:
        require_choice("inference", self.inference, ["auto", "natural", "svi"])
        require_count("seed", self.seed, least=0)
        require_count("restarts", self.restarts, least=0)
        require_positive("learning_rate", self.learning_rate)
        if self.max_steps is not None:
            require_count("max_steps", self.max_steps)
        if self.tolerance is not None:
            require_positive("tolerance", self.tolerance)


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem
    run: Run
    options: dict[str, Any]  # the variant that was kept
    summary: dict[str, Any]

    @property
    def description(self) -> str:
        methods = self.run.methods
        sites = {m: ", ".join(s for s in methods if methods[s] == m) for m in methods.values()}
        chosen = [f"{name}={value}" for name, value in self.options.items()]
        return "; ".join([*chosen, *(f"{names} ({method})" for method, names in sites.items())])


def solve(
    model: Model,
    data: Annotations,
    gold: Callable[[bool], np.ndarray] | None,
    settings: Settings,
    tick: Callable[[], object],
    earlier: Earlier | None = None,
) -> Solution:
    """Call inside `runtime.isolated`. `gold` encodes the known truths, pooled or not."""

    def finish(loop: Loop, steps: int | None = settings.max_steps) -> Run:
        return loop.run(steps, settings.tolerance, tick)

    variants, compared_at = model.variants_for(data), len(data)
    several = len(variants) > 1
    if earlier:
        same = [options for options in variants if options.items() <= earlier.summary.items()]
        then = earlier.summary.get("variants_compared_at", 0)
        if same and (not several or len(data) < RECONSIDER * then):
            variants, compared_at = same[:1], then
        else:  # so that no variant has a head start
            earlier = replace(earlier, beliefs=Beliefs())
    plans = [_plan(model.with_options(options), data, gold, settings) for options in variants]
    if earlier is None and len(data) > 3 * PILOT and plans[0].problem.structure.named("trait"):
        kept, loop, losses = _piloted(plans, finish, settings.max_steps)
    else:
        kept, loop, losses = _race(plans, earlier, finish, settings.max_steps)
    options, plan = variants[kept], plans[kept]
    run, objectives = _restarted(plan, finish(loop), settings.restarts, finish)

    summary = {
        "inference": "svi" if plan.obstacles else "natural",
        "svi_reason": next(iter(plan.obstacles.values()), None),
        "sites": run.methods,
        "steps": len(run.elbo),
        "converged": run.converged,
        "elbo_by_start": objectives,
        **options,
    }
    if several:
        summary["variants_compared_at"] = compared_at
    if losses:
        tried = zip(variants, losses, strict=True)
        summary["variants"] = [own | {"leave_one_out_log_loss": loss} for own, loss in tried]
    if run.beliefs.profiles is not None:
        summary["leave_one_out_log_loss"] = leave_one_out_loss(plan.problem, run.beliefs)
    return Solution(plan.problem, run, options, summary)


def _race(
    plans: list[Plan],
    earlier: Earlier | None,
    advance: Callable[[Loop, int], Run],
    max_steps: int | None,
) -> tuple[int, Loop, list[float]]:
    """The winner's position and fit so far, and each one's leave-one-out loss when it stopped."""
    loops = {n: Loop(plan, starting_tilt(plan.problem, 0)) for n, plan in enumerate(plans)}
    if earlier and not refuted(plans[0].problem, earlier):
        for loop in loops.values():
            loop.resume(earlier)
    losses: dict[int, float] = {}
    for steps, allowance in HEATS.items():
        if len(loops) > 1:
            for n, loop in loops.items():
                beliefs = advance(loop, min(steps, max_steps or steps)).beliefs
                # Point estimates saw the answer left out, which flatters by about a nat each.
                optimism = sum(own[0].numel() for own in beliefs.draws.values() if len(own) == 1)
                losses[n] = leave_one_out_loss(loop.problem, beliefs)
                losses[n] += optimism / len(loop.problem.data)
            scores = {n: losses[n] * (1 + VARIANT_MARGIN * n) for n in loops}
            bar = min(scores.values()) * (1 + allowance)
            loops = {n: loop for n, loop in loops.items() if scores[n] <= bar}
    return min(loops), loops[min(loops)], list(losses.values())


def _piloted(
    plans: list[Plan], advance: Callable[[Loop, int | None], Run], max_steps: int | None
) -> tuple[int, Loop, list[float]]:
    """Cavity steps are dear, so a sample of the items picks the variant and where it begins."""
    data, ranks = plans[0].problem.data, plans[0].problem.ranks[0]
    chosen = ranks % (len(data) // PILOT) == 0
    few = data.of_items(chosen)
    trials = []
    for plan in plans:
        gold = None if plan.problem.gold is None else plan.problem.gold[chosen]
        population = population_of(few, plan.problem.population.membership.device)
        problem = replace(plan.problem, data=few, population=population, gold=gold)
        trials.append(Plan(problem, plan.obstacles, plan.learning_rate))
    kept, trial, losses = _race(trials, None, advance, max_steps)
    beliefs = advance(trial, max_steps).beliefs
    loop = Loop(plans[kept], None)
    for factor in loop.factors:
        factor.resume(
            Earlier(few, data, np.zeros((len(few.items), trial.problem.n_groups, 1)), beliefs)
        )
    return kept, loop, losses


def _plan(
    model: Model, data: Annotations, gold: Callable[[bool], np.ndarray] | None, settings: Settings
) -> Plan:
    problem = Problem.build(model, data, settings.device)
    structure = problem.structure
    if settings.inference == "svi":
        names = [*structure.named("continuous"), *structure.parameters]
        reasons = dict.fromkeys(names, "it was asked for")
    else:
        reasons = obstacles(problem)
    if reasons and settings.inference == "natural":
        reason = next(iter(reasons.values()))
        raise DataError(f"The natural step is not valid: {reason}. Set inference=auto or svi.")
    if gold is not None:
        problem = problem.with_gold(gold(structure.pooled))
    return Plan(problem, reasons, settings.learning_rate)


def _restarted(
    plan: Plan, first: Run, restarts: int, finish: Callable[[Loop], Run]
) -> tuple[Run, list[float]]:
    """The best run, and the objective of each start."""
    best, objectives = first, [first.objective]
    named = _truth(plan, first) if restarts else None
    for restart in range(1, restarts + 1):
        run = finish(Loop(plan, starting_tilt(plan.problem, restart)))
        # A model may fit as well with its classes swapped. Only the votes and the gold labels
        # say what the classes mean, so a restart takes their names unless its own fit better.
        truth = _truth(plan, run)
        overlap = torch.einsum("igk,igl->kl", named, truth).numpy(force=True)
        order = linear_sum_assignment(overlap + 1e-6 * np.eye(len(overlap)), maximize=True)[1]
        if (order != np.arange(len(order))).any():
            renamed = finish(Loop(plan, truth[..., order].log().clamp(min=-STRONGEST)))
            margin = max(SWAP_MARGIN * abs(run.objective), 1)
            run = run if run.objective > renamed.objective + margin else renamed
        if run.objective > max(best.objective, first.objective + RESTART_MARGIN):
            best = run
        objectives.append(run.objective)
    return best, objectives


def _truth(plan: Plan, run: Run) -> Tensor:
    truth = marginals(plan.problem, run.beliefs, every_cell=False)["truth"]
    shape = len(plan.problem.data.items), plan.problem.n_groups, truth.shape[-1]
    return torch.as_tensor(truth).nan_to_num(1 / shape[-1]).view(shape)

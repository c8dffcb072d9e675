"""Read a finished fit, or a count of votes, into arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from nutmeg_pyro.data.annotations import Annotations
from nutmeg_pyro.data.gold import encode_gold
from nutmeg_pyro.errors import doubts
from nutmeg_pyro.inference import CPU, LOSS, Settings, Solution, Summary, marginals, mean_loss
from nutmeg_pyro.language.model import Model
from nutmeg_pyro.results import imputation
from nutmeg_pyro.results.competence import competence, per_annotator, says_who_is_honest
from nutmeg_pyro.results.latents import Latents, latent_tables
from nutmeg_pyro.results.state import FittedState
from nutmeg_pyro.results.summaries import summarise


@dataclass(frozen=True, eq=False)
class Findings:
    """What a model may add to its truths."""

    traits: Mapping[str, Summary] = field(default_factory=dict)  # competence and strictness
    share: np.ndarray | None = None
    p_spam: np.ndarray | None = None
    isolated_cells: bool = False
    latents: Latents = field(default_factory=lambda: Latents({}))
    elbo: tuple[float, ...] = ()


def from_votes(
    model: Any, data: Annotations, gold: pd.DataFrame | None, impute: bool, settings: Settings
) -> tuple[FittedState, Findings]:
    pooled = not model.per_subpopulation
    votes, known = data.votes(pooled), None if gold is None else encode_gold(gold, data, pooled)
    if known is not None:
        votes[known >= 0] = np.eye(len(data.labels), dtype=int)[known[known >= 0]]
    total = votes.sum(axis=-1, keepdims=True)
    truth = votes / np.where(total > 0, total, np.nan)
    truth = imputation.impute(truth, in_place=True) if impute else truth
    state = FittedState(model, data, truth, known, None, int(settings.seed), CPU)
    return state, Findings()


def from_solution(
    model: Model, solution: Solution, impute: bool, settings: Settings
) -> tuple[FittedState, Findings]:
    problem, beliefs, program = solution.problem, solution.run.beliefs, solution.problem.program
    summarise(problem, beliefs)
    names = program.summed + program.named("profile") + [LOSS] * bool(beliefs.messages)
    found = marginals(problem, beliefs, impute, names)
    if LOSS in found:
        solution.summary["leave_one_out_log_loss"] = mean_loss(found)
    beliefs.messages = {}
    traits = {"competence": competence(problem, beliefs, found["truth"])}
    if per_annotator(program, "strictness") and "strictness" in beliefs:
        traits["strictness"] = beliefs.summary("strictness")

    state = fitted_state(model, solution, found["truth"], impute, settings)
    has_shares = "share" in found and found["share"].shape == found["truth"].shape
    return state, Findings(
        traits,
        share=found["share"].reshape(state.truth.shape) if has_shares else None,
        p_spam=found["honest"][:, 0] if says_who_is_honest(program) else None,
        isolated_cells=problem.n_groups > 1 and not program.coupled,
        latents=latent_tables(problem.data, program, beliefs, found, model.label_axes),
        elbo=tuple(solution.run.elbo),
    )


def fitted_state(
    model: Model, solution: Solution, truth: np.ndarray, impute: bool, settings: Settings
) -> FittedState:
    """It imputes `truth` in place. The state's model holds the trained copies of any modules."""
    problem, beliefs = solution.problem, solution.run.beliefs
    truth = truth.reshape(len(problem.data.items), problem.n_groups, -1)
    truth = imputation.impute(truth, in_place=True) if impute else truth
    modules = {k: v for k, v in vars(problem.model).items() if isinstance(v, torch.nn.Module)}
    trainable = any(own.requires_grad for module in modules.values() for own in module.parameters())
    if trainable and not problem.program.parameters:
        doubts.warning(
            "The model's modules were not trained. Pass each to pyro.module in __call__."
        )
    model = model.with_options(solution.options | modules)
    seed, device = int(settings.seed), settings.device
    return FittedState(model, problem.data, truth, problem.gold, beliefs, seed, device)

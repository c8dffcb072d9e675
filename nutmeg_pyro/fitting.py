"""`nm.fit`: from a table of annotations to a `Result`."""

import logging
import warnings
from typing import Any

import numpy as np
import pandas as pd
import torch
from tqdm.auto import tqdm

from nutmeg_pyro.data.annotations import Annotations, encode
from nutmeg_pyro.data.canonical import canonical
from nutmeg_pyro.data.gold import encode_gold
from nutmeg_pyro.errors import (
    ConvergenceWarning,
    DataError,
    examples,
    require_choice,
    require_count,
    require_positive,
)
from nutmeg_pyro.inference.beliefs import Run
from nutmeg_pyro.inference.conjugacy import obstacle
from nutmeg_pyro.inference.natural import fit_natural
from nutmeg_pyro.inference.posterior import posterior
from nutmeg_pyro.inference.problem import Problem
from nutmeg_pyro.inference.runtime import isolated, resolve_device
from nutmeg_pyro.inference.start import starting_tilt
from nutmeg_pyro.inference.svi import fit_svi
from nutmeg_pyro.models import MajorityVote, Model
from nutmeg_pyro.results.assembly import from_posterior, from_votes
from nutmeg_pyro.results.result import Result

log = logging.getLogger("nutmeg_pyro")

RESTART_MARGIN = 0.01  # a restart must beat the start from the votes by more than noise


def fit(
    model: Model | MajorityVote,
    frame: pd.DataFrame,
    *,
    seed: int = 0,
    device: str | torch.device = "cpu",
    gold: pd.DataFrame | None = None,
    impute: bool = True,
    inference: str = "auto",
    restarts: int = 0,
    max_steps: int | None = None,
    tolerance: float | None = None,
    learning_rate: float = 0.2,
    duplicates: str = "error",
    subpopulation_conflicts: str = "error",
    progress: bool = True,
) -> Result:
    """Fit `model` to annotations.

    Args:
        frame: Columns `item`, `annotator`, `label` and optionally `subpopulation`.
        device: "cpu", "cuda" or "auto".
        gold: Known truths: `item`, `label` and optionally `subpopulation`.
        impute: Estimate cells that their subpopulation never annotated, or leave them empty.
        inference: "natural", "svi", or "auto" for the natural step wherever it is valid.
        restarts: Extra fits from random starts. The highest ELBO is kept.
        max_steps, tolerance: When to stop; the defaults depend on `inference`.
        learning_rate: Adam's initial rate under SVI.
        duplicates: Of an annotator's different labels for an item, keep the "first" or "last".
        subpopulation_conflicts: "most_frequent" settles an annotator in several subpopulations.
        progress: Show a bar on a terminal once a fit has taken a few seconds.
    """
    if not isinstance(model, Model | MajorityVote):
        raise DataError(
            f"model is {model!r}; pass an instance such as nm.Nutmeg(), or of your own subclass "
            "of nm.Model."
        )
    require_choice("inference", inference, ["auto", "natural", "svi"])
    require_choice("impute", impute, [True, False])
    require_count("seed", seed, least=0)
    require_count("restarts", restarts, least=0)
    require_positive("learning_rate", learning_rate)
    if max_steps is not None:
        require_count("max_steps", max_steps)
    if tolerance is not None:
        require_positive("tolerance", tolerance)
    target, seed = resolve_device(device), int(seed)
    data = encode(frame, duplicates, subpopulation_conflicts)
    for cause, count in data.left_out.items():
        log.warning("Rows left out (%s): %s", cause, f"{count:,}")
    summary = _summary(model, data, seed)

    if isinstance(model, MajorityVote):
        known = None if gold is None else encode_gold(gold, data, not model.per_subpopulation)
        summary |= {"inference": "votes", "steps": 0, "converged": True}
        return from_votes(model, data, known, impute, summary)

    data = _on_scale(model, data)
    with isolated(target, seed):
        problem = Problem.build(model, data, target)
        reason = "it was asked for" if inference == "svi" else obstacle(problem)
        if reason and inference == "natural":
            raise DataError(f"The natural step is not valid: {reason}. Set inference=auto or svi.")
        if reason:
            problem = Problem.build(model, canonical(data), target)
        if gold is not None:
            problem = problem.with_gold(encode_gold(gold, problem.data, problem.structure.pooled))
        method = f"SVI, because {reason}" if reason else "the natural step"
        log.info("Fitting %s by %s.", summary["model"], method)

        runs: list[Run] = []
        hidden = None if progress else True
        with tqdm(
            desc=summary["model"], unit=" steps", delay=2, leave=False, disable=hidden
        ) as bar:
            for restart in range(restarts + 1):
                tilt = starting_tilt(problem, restart)
                runs.append(
                    fit_svi(problem, tilt, max_steps, tolerance, learning_rate, bar.update)
                    if reason
                    else fit_natural(problem, tilt, max_steps, tolerance, bar.update)
                )
        objectives = [run.objective for run in runs]
        best = runs[np.argmax([objectives[0] + RESTART_MARGIN, *objectives[1:]])]
        marginals = posterior(problem, best.beliefs, every_cell=impute)

    if not best.converged:
        warnings.warn(
            f"{summary['model']} had not converged after {len(best.elbo)} steps. Raise max_steps "
            "(inference.max_steps on the command line).",
            ConvergenceWarning,
            stacklevel=2,
        )
    summary |= {
        "inference": "svi" if reason else "natural",
        "svi_reason": reason,
        "steps": len(best.elbo),
        "converged": best.converged,
        "elbo_by_start": objectives,
    }
    return from_posterior(problem, best, marginals, impute, summary)


def _on_scale(model: Model, data: Annotations) -> Annotations:
    if model.order is not None:
        return data.in_order(model.order)
    if model.ordinal and not data.ordered:
        raise DataError(
            f"{type(model).__name__} needs the order of the labels {examples(data.labels, 10)}. "
            "Give it lowest first: order=[...] (aggregator.order on the command line)."
        )
    return data


def _summary(model: Model | MajorityVote, data: Annotations, seed: int) -> dict[str, Any]:
    return {
        "model": type(model).__name__,
        "seed": seed,
        "items": len(data.items),
        "annotators": len(data.annotators),
        "subpopulations": len(data.subpopulations),
        "annotations": len(data),
        "left_out": data.left_out,
        "reassigned_annotators": data.reassigned,
    }

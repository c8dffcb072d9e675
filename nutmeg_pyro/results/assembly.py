"""Put a fit's arrays together as a `Result`."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from nutmeg_pyro.data.annotations import Annotations
from nutmeg_pyro.inference.beliefs import Run
from nutmeg_pyro.inference.block import Level
from nutmeg_pyro.inference.posterior import Posterior
from nutmeg_pyro.inference.problem import Problem
from nutmeg_pyro.models import MajorityVote
from nutmeg_pyro.results import imputation, tables
from nutmeg_pyro.results.latents import Latents, latent_tables
from nutmeg_pyro.results.prediction import Predictor
from nutmeg_pyro.results.result import Result


def from_posterior(
    problem: Problem, run: Run, posterior: Posterior, impute: bool, summary: dict[str, Any]
) -> Result:
    data, structure, marginals = problem.data, problem.structure, dict(posterior.marginals)
    shape = len(data.items), problem.n_groups, len(data.labels)
    truth = marginals["truth"].reshape(shape)
    truth = imputation.impute(truth) if impute else truth
    marginals["truth"] = truth.reshape(-1, shape[2])

    share = None
    if "share" in marginals and marginals["share"].shape == marginals["truth"].shape:
        share = marginals["share"].reshape(shape)
    annotations = data.to_frame()
    honest = structure.sites.get("honest")
    if honest is not None and honest.level == Level.ANNOTATION and honest.values == (0, 1):
        annotations["p_spam"] = marginals["honest"][:, 0]
    built: dict[str, pd.DataFrame] = {
        "labels": tables.labels_table(data, truth, share, problem.gold, impute),
        "annotators": tables.annotators_table(
            data, tables.annotator_traits(structure, run.beliefs)
        ),
        "annotations": annotations,
        "divisiveness": tables.divisiveness_table(data, truth, posterior.extra_agreement),
    }
    device = problem.population.membership.device
    return Result(
        built,
        Predictor(problem.model, data, truth, problem.gold, run.beliefs, summary["seed"], device),
        summary,
        latent_tables(data, structure, run.beliefs, marginals, problem.model.label_axes),
        tuple(run.elbo),
    )


def from_votes(
    model: MajorityVote,
    data: Annotations,
    gold: np.ndarray | None,
    impute: bool,
    summary: dict[str, Any],
) -> Result:
    votes = data.votes(pooled=not model.per_subpopulation)
    if gold is not None:
        votes[gold >= 0] = np.eye(len(data.labels), dtype=int)[gold[gold >= 0]]
    total = votes.sum(axis=-1, keepdims=True)
    truth = votes / np.where(total > 0, total, np.nan)
    truth = imputation.impute(truth) if impute else truth
    built = {
        "labels": tables.labels_table(data, truth, None, gold, impute),
        "annotators": tables.annotators_table(data, {}),
        "annotations": data.to_frame(),
        "divisiveness": tables.divisiveness_table(data, truth, 0.0),
    }
    predictor = Predictor(model, data, truth, gold, None, summary["seed"], torch.device("cpu"))
    return Result(built, predictor, summary, Latents({}), ())

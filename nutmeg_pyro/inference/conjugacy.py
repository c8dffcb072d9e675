"""Decide, by experiment, whether the natural step is valid for a model."""

from typing import Any

import pyro.distributions as dist
import torch
from pyro import poutine
from torch import Tensor

from nutmeg_pyro.inference.block import PLATE_NESTING, Block
from nutmeg_pyro.inference.handlers import Enumerate, Substitute
from nutmeg_pyro.inference.problem import Problem
from nutmeg_pyro.inference.structure import Structure
from nutmeg_pyro.inference.tables import NotConjugate, Tables

SAMPLE_ROWS = 64


def conjugate_priors(structure: Structure) -> tuple[dict[str, Tensor], dict[str, bool]]:
    """Each latent's prior concentrations, indexed by value, and whether it is a Beta."""
    if structure.parameters:
        raise NotConjugate(f"{structure.parameters[0]!r} is a pyro.param")
    priors, binary = {}, {}
    for name in structure.named("continuous"):
        site = structure.sites[name]
        fn: Any = site.fn
        while isinstance(fn, torch.distributions.Independent):
            fn = fn.base_dist
        if type(fn) is dist.Beta:
            priors[name] = torch.stack([fn.concentration0, fn.concentration1], -1)
        elif type(fn) is dist.Dirichlet:
            priors[name] = fn.concentration.contiguous()
        else:
            raise NotConjugate(f"the prior on {name!r} is neither Beta nor Dirichlet")
        if site.level:
            raise NotConjugate(f"{name!r} is continuous and lies inside data.items")
        binary[name] = type(fn) is dist.Beta
    return priors, binary


def obstacle(problem: Problem) -> str | None:
    """Why the natural step is not valid, or None if it is."""
    try:
        _check(problem)
    except NotConjugate as reason:
        return str(reason)
    except Exception as error:
        # Tables are opaque. A fault of the model's own will surface again under SVI.
        return f"a latent is used for more than indexing and drawing ({type(error).__name__})"
    return None


def _check(problem: Problem) -> None:
    priors, binary = conjugate_priors(problem.structure)
    data = problem.data
    stride = max(len(data) // SAMPLE_ROWS, 1)
    block = next(problem.lay_out(problem.rows().where(slice(None, None, stride))))
    first, second = (
        {name: (2 * torch.rand(prior.shape)).log_softmax(-1) for name, prior in priors.items()}
        for _ in range(2)
    )
    middle = {name: (first[name] + second[name]) / 2 for name in priors}
    at_first, at_second, at_middle = (
        _scores(problem, block, Tables(point, binary)) for point in (first, second, middle)
    )
    draws = {name: (log[..., 1] if binary[name] else log).exp() for name, log in first.items()}
    plain = _scores(problem, block, Substitute(draws, block))
    for name, score in at_middle.items():
        if not torch.allclose(score, (at_first[name] + at_second[name]) / 2, rtol=1e-9, atol=1e-9):
            raise NotConjugate(f"the log-probability of {name!r} is not linear in the log-latents")
        if not torch.allclose(at_first[name], plain[name], rtol=1e-9, atol=1e-9):
            raise NotConjugate(f"{name!r} treats a table and a draw differently")

    # A linear term with a negative weight is no count, and could make a concentration negative.
    leaves = {name: log.requires_grad_() for name, log in first.items()}
    for name, score in _scores(problem, block, Tables(leaves, binary)).items():
        if score.requires_grad:
            # A scalar, since grad_outputs would make torch import SymPy, for half a second.
            counts = torch.autograd.grad(
                score.sum(), list(leaves.values()), allow_unused=True, retain_graph=True
            )
            if any(count is not None and (count < 0).any() for count in counts):
                raise NotConjugate(f"{name!r} counts against a latent")


def _scores(problem: Problem, block: Block, latents: Tables | Substitute) -> dict[str, Tensor]:
    with poutine.trace() as tracer, poutine.enum(first_available_dim=-1 - PLATE_NESTING):  # noqa: SIM117
        with Enumerate(block), latents:
            problem.model(block)
    trace = poutine.util.prune_subsample_sites(tracer.trace)
    trace.compute_log_prob()
    return {name: node["log_prob"] for name, node in trace.nodes.items() if "log_prob" in node}

"""Posteriors of the discrete latents, and predicted answers, read off the likelihood's gradient."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nutmeg_pyro.inference.beliefs import Beliefs
from nutmeg_pyro.inference.block import Block, Level
from nutmeg_pyro.inference.layout import QUESTION, Rows
from nutmeg_pyro.inference.problem import Problem


@dataclass(frozen=True, eq=False)
class Posterior:
    #: Per site, a row for each item, cell or annotation (NaN where the model was not asked):
    #: the probability of each value, or the mean of a deterministic site.
    marginals: dict[str, np.ndarray]
    #: For each pair of subpopulations, how many more items they are expected to agree on than
    #: their marginals imply. Latents of the item make it non-zero.
    extra_agreement: np.ndarray


def posterior(problem: Problem, beliefs: Beliefs, every_cell: bool) -> Posterior:
    structure, n_groups = problem.structure, problem.n_groups
    sites, joint = structure.sites, structure.item_dims
    names = structure.named("discrete")
    names += [name for name in structure.named("deterministic") if sites[name].level]
    flat = {}
    for name in names:
        site = sites[name]
        width = len(site.values) or math.prod(site.fn.event_shape)
        flat[name] = torch.full((problem.size(site.level) + 1, width), math.nan)
    extra = torch.zeros(n_groups, n_groups)

    blocks: Any = problem.blocks
    if every_cell and structure.coupled and not structure.pooled:
        blocks = problem.lay_out(problem.rows(np.ones_like(problem.data.cell_sizes, dtype=bool)))
    for block in blocks:
        grads = _mean_gradients(problem, beliefs, block, names, joint=joint)
        grads["truth"] = _truth(grads["truth"], sites["truth"].dim, block, extra)
        for name, grad in grads.items():
            level, out = sites[name].level, flat[name]
            position = block.position(level)
            if level in block.real:  # padding goes to a spare last row
                position = torch.where(block.real[level], position, len(out) - 1)
            if sites[name].kind == "discrete":
                grad = grad.reshape(out.shape[1], -1).T.clamp(0, 1)
            out.index_copy_(0, position.flatten(), grad.reshape(position.numel(), -1))
    marginals = {name: out[:-1].numpy(force=True) for name, out in flat.items()}
    return Posterior(marginals, extra.numpy(force=True))


def answers(
    problem: Problem,
    beliefs: Beliefs,
    item: np.ndarray,
    annotator: np.ndarray,
    fallback: np.ndarray,
) -> np.ndarray:
    """Each annotator's probability of each label on each item.

    The item one past the last stands for an unseen one. `fallback`, as items × groups × labels,
    gives the truth of cells without evidence when the model itself cannot.
    """
    data, structure = problem.data, problem.structure
    first = len(data) + 1
    source = first + np.arange(len(item))
    questions = Rows(
        item, data.membership[annotator], annotator, np.full_like(item, QUESTION), source
    )
    rows = problem.rows()
    rows = rows.where(np.isin(rows.item, item)).plus(questions)
    layout = replace(structure.layout, slot_cost=structure.layout.slot_cost * len(data.labels))
    log_fallback = torch.as_tensor(fallback).clamp(min=1e-12).log()
    out = torch.empty(len(item), len(data.labels))
    for block in problem.lay_out(rows, layout):
        asked = block.asked.get(Level.ANNOTATION)
        if asked is not None:
            guess = None if structure.coupled else problem.cell_values(log_fallback, block)
            grad = _mean_gradients(problem, beliefs, block, ["label"], fallback=guess)["label"]
            out[block.row[asked] - first] = grad.reshape(-1, *asked.shape)[:, asked].T
    return out.numpy(force=True)


def _mean_gradients(
    problem: Problem, beliefs: Beliefs, block: Block, names: list[str], **options: Any
) -> dict[str, Tensor]:
    totals: list[Tensor] = []
    count = 0
    for state in beliefs.states(block):
        value, probes = problem.log_likelihood(block, state, probe=names, **options)
        grads = torch.autograd.grad(value, [probes[name] for name in names])
        totals = [a + b for a, b in zip(totals, grads, strict=True)] if count else list(grads)
        count += 1
    return {name: total / count for name, total in zip(names, totals, strict=True)}


def _truth(grad: Tensor, dim: int, block: Block, extra_agreement: Tensor) -> Tensor:
    """The truth's marginal from its joint with the item's latents, tallying extra agreement."""
    n_labels = block.n_labels
    joint = grad.movedim(dim, -4).reshape(-1, n_labels, *grad.shape[-2:])
    if block.gold is not None:
        is_gold = torch.arange(n_labels).view(-1, 1, 1) == block.gold
        joint = torch.where(block.gold >= 0, is_gold * joint.sum(1, keepdim=True), joint)
    joint = joint * block.real.get(Level.CELL, 1)
    marginal = joint.sum(0)
    if len(joint) > 1:
        # Cells are independent given the item's latents z: P(same) = Σ p(z,t|a) p(z,t|b) / p(z).
        scaled = joint / joint.sum(1, keepdim=True).clamp(min=1e-300).sqrt()
        extra = torch.einsum("ztai,ztbi->abi", scaled, scaled)
        extra -= torch.einsum("tai,tbi->abi", marginal, marginal)
        group = block.subpopulation
        extra_agreement.index_put_((group[:, None], group[None]), extra, accumulate=True)
    return marginal / marginal.sum(0).clamp(min=1e-300)

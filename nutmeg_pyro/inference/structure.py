"""Learn a model's sites, plates and costs by running it on one annotation."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from pyro import poutine
from pyro.poutine.messenger import Messenger

from nutmeg_pyro.data import limits
from nutmeg_pyro.errors import DataError
from nutmeg_pyro.inference.block import PLATE_NESTING, Block, Level, Population
from nutmeg_pyro.inference.handlers import (
    LEVELS,
    Enumerate,
    Message,
    is_deterministic,
    is_enumerable,
    level_of,
)
from nutmeg_pyro.inference.layout import Grouping, Layout
from nutmeg_pyro.models.base import Model

Kind = Literal["discrete", "continuous", "deterministic", "observed"]


@dataclass(frozen=True, eq=False)
class Site:
    kind: Kind
    level: Level
    plates: dict[str, int]  # name → dim
    fn: torch.distributions.Distribution
    dim: int = 0  # where a discrete site is enumerated
    values: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Structure:
    sites: dict[str, Site]
    parameters: tuple[str, ...]
    layout: Layout
    #: Whether `truth` depends on another discrete latent, and so has a posterior without evidence.
    coupled: bool

    @property
    def pooled(self) -> bool:
        return self.layout.grouping == "pooled"

    def named(self, kind: Kind) -> list[str]:
        return [name for name, site in self.sites.items() if site.kind == kind]

    @property
    def item_dims(self) -> dict[int, int]:
        """The enumerated dims that an item's cells have in common, and their sizes."""
        if self.pooled:
            return {}
        discrete = (self.sites[name] for name in self.named("discrete"))
        return {site.dim: len(site.values) for site in discrete if site.level == Level.ITEM}


def single_slot(population: Population) -> Block:
    zero = torch.zeros(1, 1, 1, dtype=torch.long)
    return Block(population, zero[0, 0], zero[0], zero, zero, zero, share=1.0)


class _Survey(Messenger):
    """Record each site as the model states it, refusing those that cannot be fitted."""

    def __init__(self) -> None:
        super().__init__()
        self.sites: dict[str, Site] = {}
        self.parameters: dict[str, None] = {}

    def _pyro_param(self, msg: Message) -> None:
        self.parameters[msg["name"]] = None

    def _pyro_sample(self, msg: Message) -> None:
        if poutine.util.site_is_subsample(msg):
            return
        name, fn, level = msg["name"], msg["fn"], level_of(msg)
        plates = {frame.name: frame.dim for frame in msg["cond_indep_stack"]}
        limits.check_entries(
            f"The latent {name!r}",
            math.prod(fn.batch_shape + fn.event_shape),
            "Merge labels, or use a model with fewer parameters per annotator, such as Nutmeg.",
        )
        if level and ("items" not in plates or not plates.keys() <= LEVELS.keys()):
            raise DataError(
                f"Site {name!r} is in the plates {sorted(plates)}. Nest data.items, then "
                "data.subpopulations or data.annotations, and use .to_event() for other axes."
            )
        kind: Kind = "continuous"
        if msg["is_observed"]:
            kind = "deterministic" if is_deterministic(msg) else "observed"
        elif is_enumerable(msg):
            kind = "discrete"
            if not level:
                owner = "an annotator" if "annotators" in plates else "more than one item"
                raise DataError(
                    f"The discrete latent {name!r} belongs to {owner}, so it ties items together "
                    "and cannot be enumerated exactly. Make it continuous (a probability, say), "
                    "or draw it per item, cell or annotation."
                )
        elif fn.support.is_discrete:
            raise DataError(
                f"The values of the discrete latent {name!r} cannot be listed. "
                "Draw it from a Categorical or Bernoulli."
            )
        self.sites[name] = Site(kind, level, plates, fn)


def discover(model: Model, population: Population) -> Structure:
    block, survey = single_slot(population), _Survey()
    with poutine.trace() as tracer, poutine.enum(first_available_dim=-1 - PLATE_NESTING):  # noqa: SIM117
        with Enumerate(block), survey:
            model(block)
    sites, nodes = survey.sites, tracer.trace.nodes
    for name in [name for name, site in sites.items() if site.kind == "discrete"]:
        site, node = sites[name], nodes[name]
        size = node["value"].shape[0]
        values = range(size) if site.fn.event_shape else node["value"].flatten().long().tolist()
        dim = node["infer"]["_enumerate_dim"]
        sites[name] = Site(site.kind, site.level, site.plates, site.fn, dim, tuple(values))

    grouping: Grouping = "pooled"
    if any("subpopulations" in site.plates for site in sites.values()):
        tied = any(site.level == Level.ITEM for site in sites.values())
        grouping = "nested" if tied else "cells"
    _check_contract(sites, grouping == "pooled", population.n_labels)

    scores = {
        name: node["fn"].score for name, node in nodes.items() if hasattr(node.get("fn"), "score")
    }
    slot_cost = max(
        s.numel() for name, s in scores.items() if sites[name].level == Level.ANNOTATION
    )
    cell_cost = max(s.numel() for name, s in scores.items() if sites[name].level < Level.ANNOTATION)
    return Structure(
        sites,
        tuple(survey.parameters),
        Layout(grouping, slot_cost, cell_cost),
        coupled=scores["truth"].numel() > population.n_labels,
    )


def _check_contract(sites: dict[str, Site], pooled: bool, n_labels: int) -> None:
    cell = {"items"} if pooled else {"items", "subpopulations"}
    inside = " and ".join(f"data.{plate}" for plate in sorted(cell))
    truth, label = sites.get("truth"), sites.get("label")
    if truth is None or set(truth.plates) != cell or truth.values != tuple(range(n_labels)):
        raise DataError(
            f"The model must sample 'truth' inside {inside}, with one value for each of "
            "data.n_labels labels."
        )
    if label is None or label.kind != "observed" or label.level != Level.ANNOTATION:
        raise DataError(
            "The model must sample 'label' inside data.annotations, with obs=data.label."
        )
    for name, site in sites.items():
        if site.level == Level.ANNOTATION and not cell <= site.plates.keys():
            raise DataError(
                f"Site {name!r} is in data.annotations, so it must also be in {inside}."
            )

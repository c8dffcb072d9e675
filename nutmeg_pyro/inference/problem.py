"""A model and its data, ready for `TraceEnum_ELBO`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from pyro.infer import TraceEnum_ELBO
from torch import Tensor

from nutmeg_pyro.data.annotations import Annotations
from nutmeg_pyro.inference.block import PLATE_NESTING, Block, Level, Population
from nutmeg_pyro.inference.handlers import Apportion, Enumerate, Substitute
from nutmeg_pyro.inference.layout import EMPTY, Layout, Rows, build_blocks
from nutmeg_pyro.inference.runtime import placed
from nutmeg_pyro.inference.structure import Structure, discover
from nutmeg_pyro.inference.tables import Tables
from nutmeg_pyro.models.base import Model


def enumerated_elbo() -> TraceEnum_ELBO:
    return TraceEnum_ELBO(max_plate_nesting=PLATE_NESTING)


@dataclass(frozen=True, eq=False)
class Problem:
    """Build and use one only inside `runtime.isolated`."""

    model: Model
    data: Annotations
    population: Population
    structure: Structure
    gold: np.ndarray | None = None

    @classmethod
    def build(cls, model: Model, data: Annotations, device: torch.device) -> "Problem":
        membership = torch.tensor(data.membership, device=device)
        population = Population(len(data.labels), len(data.subpopulations), membership)
        model = placed(model, device)
        return cls(model, data, population, discover(model, population))

    def with_gold(self, gold: np.ndarray | None) -> "Problem":
        return replace(self, gold=gold)

    @property
    def n_groups(self) -> int:
        """How many truths an item has."""
        return 1 if self.structure.pooled else len(self.data.subpopulations)

    def size(self, level: Level) -> int:
        """The length of a flat array with an entry per item, cell or annotation."""
        if level == Level.ANNOTATION:
            return len(self.data)
        return len(self.data.items) * (self.n_groups if level == Level.CELL else 1)

    def rows(self, cells: np.ndarray | None = None) -> Rows:
        """The annotations, and an empty slot for each unannotated cell in `cells` or in gold."""
        data = self.data
        rows = Rows(data.item, data.subpopulation, data.annotator, data.label, np.arange(len(data)))
        if cells is None and self.gold is not None:
            cells = self.gold >= 0
        if cells is None or self.structure.pooled:
            return rows
        item, group = np.nonzero(cells & (data.cell_sizes == 0))
        zero = np.zeros_like(item)
        return rows.plus(Rows(item, group, zero, zero + EMPTY, zero + len(data)))

    def lay_out(self, rows: Rows, layout: Layout | None = None) -> Iterator[Block]:
        return build_blocks(rows, self.population, layout or self.structure.layout, self.gold)

    @cached_property
    def blocks(self) -> list[Block]:
        return list(self.lay_out(self.rows()))

    def cell_values(self, table: Tensor, block: Block) -> Tensor:
        """A block's part of an items × groups × labels table, as labels × cells × items."""
        return table.flatten(0, 1)[block.position(Level.CELL)[0]].movedim(-1, 0).contiguous()

    def log_likelihood(
        self, block: Block, latents: Tables | Substitute, **options: Any
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The block's log-likelihood with its discrete latents summed out, and its probes."""
        handler = Enumerate(block, predictive=latents.predictive, **options)

        def model() -> None:
            with Apportion(block), handler, latents:
                self.model(block)

        return -enumerated_elbo().differentiable_loss(model, lambda: None), handler.probes

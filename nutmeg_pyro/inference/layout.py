"""Pack ragged annotations into a few rectangular blocks with little padding."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import torch

from nutmeg_pyro.data import limits
from nutmeg_pyro.inference.block import Block, Level, Population

QUESTION = -1  # a slot whose label is to be predicted
EMPTY = -2  # a slot that only makes its cell exist

#: Entries of the largest enumerated factor in a block: small enough to stay in a CPU's cache.
BLOCK_ENTRIES = {"cpu": 2**20, "cuda": 2**26}
#: Running one more block costs about as much as this many entries of padding.
BLOCK_OVERHEAD = 100_000

Grouping = Literal["pooled", "cells", "nested"]


class Rows(NamedTuple):
    """Slots to lay out. `source` says where each one's results go."""

    item: np.ndarray
    subpopulation: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    source: np.ndarray

    def plus(self, other: "Rows") -> "Rows":
        return Rows(*map(np.concatenate, zip(self, other, strict=True)))

    def where(self, keep: np.ndarray | slice) -> "Rows":
        return Rows(*(values[keep] for values in self))


@dataclass(frozen=True)
class Layout:
    """How a model's cells may be arranged, and what they cost.

    pooled: one cell per item. nested: an item's cells side by side, as item-level latents need.
    cells: each cell on its own, which needs no padding between an item's subpopulations.
    """

    grouping: Grouping
    slot_cost: int = 1
    cell_cost: int = 1

    def cost(self, cells: np.ndarray, width: np.ndarray) -> np.ndarray:
        return cells * (width * self.slot_cost + self.cell_cost)


def build_blocks(
    rows: Rows, population: Population, layout: Layout, gold: np.ndarray | None = None
) -> Iterator[Block]:
    device = population.membership.device
    pooled = layout.grouping == "pooled"
    key = rows.item if pooled else rows.item * population.n_subpopulations + rows.subpopulation
    order = np.argsort(key * len(population.membership) + rows.annotator)
    cell_start, cell_width = _runs(key[order])
    cell_item, cell_group = rows.item[order[cell_start]], rows.subpopulation[order[cell_start]]
    if layout.grouping == "nested":
        first_cell, n_cells = _runs(cell_item)
        width = np.maximum.reduceat(cell_width, first_cell)
    else:
        first_cell, n_cells, width = (
            np.arange(len(cell_start)),
            np.ones_like(cell_start),
            cell_width,
        )
    limits.check_entries(
        "One item's enumeration",
        int(layout.cost(n_cells, width).max()),
        "Merge labels, or keep fewer annotations of the most annotated items.",
    )

    def tensor(values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, device=device)

    for units in _partition(n_cells, width, layout, BLOCK_ENTRIES[device.type]):
        # Padding repeats a real neighbour, so that every index stays valid.
        nth_cell = np.arange(n_cells[units].max())[:, None]
        real_cell = nth_cell < n_cells[units]
        cell = first_cell[units] + nth_cell * real_cell
        nth_slot = np.arange(width[units].max())[:, None, None]
        filled = (nth_slot < cell_width[cell]) & real_cell
        row = order[cell_start[cell] + nth_slot * filled]
        label = np.where(filled, rows.label[row], EMPTY)
        item = cell_item[cell[0]]
        block = Block(
            population,
            item=tensor(item),
            subpopulation=None if pooled else tensor(cell_group[cell]),
            annotator=tensor(rows.annotator[row]),
            label=tensor(label.clip(min=0)),
            row=tensor(rows.source[row]),
            share=len(units) / len(first_cell),
        )
        evidence = (label >= 0).any(axis=0)
        if gold is not None:
            known = np.full(cell.shape, -1)
            seen = item < len(gold)
            known[:, seen] = gold[item[seen], 0 if pooled else cell_group[cell[:, seen]]]
            known[~real_cell] = -1
            evidence |= known >= 0
            block.gold = tensor(known) if (known >= 0).any() else None
        real = {Level.CELL: real_cell, Level.ANNOTATION: label != EMPTY}
        asked = {
            Level.ITEM: ~evidence.any(axis=0),
            Level.CELL: real_cell & ~evidence,
            Level.ANNOTATION: label == QUESTION,
        }
        block.real = {level: tensor(mask) for level, mask in real.items() if not mask.all()}
        block.asked = {level: tensor(mask) for level, mask in asked.items() if mask.any()}
        yield block


def _runs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and length of each run of equal values."""
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    return starts, np.diff(starts, append=len(values))


def _partition(
    n_cells: np.ndarray, width: np.ndarray, layout: Layout, entries: int
) -> Iterator[np.ndarray]:
    """Group units of like shape, merging groups while padding costs less than another block."""
    cells, slots = _rounded_up(n_cells), _rounded_up(width)
    base = int(slots.max()) + 1
    shapes, bucket, count = np.unique(cells * base + slots, return_inverse=True, return_counts=True)
    cells, slots = np.divmod(shapes, base)
    owner = np.arange(len(shapes))
    while len(alive := np.flatnonzero(count)) > 1:
        c, s, n = cells[alive], slots[alive], count[alive]
        apart = n * layout.cost(c, s)
        merged = (n[:, None] + n) * layout.cost(np.maximum.outer(c, c), np.maximum.outer(s, s))
        waste = merged - apart[:, None] - apart
        np.fill_diagonal(waste, BLOCK_OVERHEAD)
        if waste.min() >= BLOCK_OVERHEAD:
            break
        a, b = alive[list(np.unravel_index(waste.argmin(), waste.shape))]
        cells[a], slots[a] = max(cells[a], cells[b]), max(slots[a], slots[b])
        count[a], count[b] = count[a] + count[b], 0
        owner[owner == b] = a
    bucket = owner[bucket]
    for group in alive:
        units = np.flatnonzero(bucket == group)
        pieces = math.ceil(len(units) * layout.cost(cells[group], slots[group]) / entries)
        yield from np.array_split(units, min(pieces, len(units)))


def _rounded_up(sizes: np.ndarray) -> np.ndarray:
    """Keep four significant bits, which bounds the number of shapes at an eighth more padding."""
    step = 1 << (np.frexp(sizes)[1].astype(np.int64) - 4).clip(min=0)
    return -(-sizes // step) * step

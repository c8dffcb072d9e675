"""The `data` that a model receives: a rectangle of slots × subpopulations × items."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import pyro
import torch
from torch import Tensor
from torch.distributions import Distribution

from nutmeg_pyro.errors import DataError

PLATE_NESTING = 3


class Level(IntEnum):
    """What a site has one value for. The values count the item, cell and slot plates it is in."""

    GLOBAL = 0
    ITEM = 1
    CELL = 2
    ANNOTATION = 3


@dataclass(frozen=True, eq=False)
class Population:
    """What every block of a fit shares."""

    n_labels: int
    n_subpopulations: int
    membership: Tensor

    @cached_property
    def plates(self) -> tuple[pyro.plate, pyro.plate]:
        return (
            pyro.plate("annotators", len(self.membership), dim=-1),
            pyro.plate("all_subpopulations", self.n_subpopulations, dim=-1),
        )


class Block:
    """Some of the items, with their annotations. docs/extending.md lists what a model may use."""

    def __init__(
        self,
        population: Population,
        item: Tensor,
        subpopulation: Tensor | None,
        annotator: Tensor,
        label: Tensor,
        row: Tensor,
        share: float,
    ) -> None:
        self.n_labels = population.n_labels
        self.n_subpopulations = population.n_subpopulations
        self.membership = population.membership
        self.n_annotators = len(self.membership)
        self.item, self.annotator, self.label = item, annotator, label
        self._subpopulation = subpopulation

        # Plates made outside any trace can be entered as often as a model likes.
        self.annotators, self.all_subpopulations = population.plates
        self.items = pyro.plate("items", label.shape[2], dim=-1)
        self.subpopulations = pyro.plate("subpopulations", label.shape[1], dim=-2)
        self.annotations = pyro.plate("annotations", label.shape[0], dim=-3)

        # The rest is for inference. A level is absent from a mask when it needs none.
        self.row, self.share = row, share
        self.real: dict[Level, Tensor] = {}  # false on padding
        self.asked: dict[Level, Tensor] = {}  # true where there is a question but no evidence
        self.gold: Tensor | None = None

    @property
    def subpopulation(self) -> Tensor:
        """Each cell's subpopulation; each annotation's, in a model with one truth per item."""
        if self._subpopulation is None:
            return self.membership[self.annotator]
        return self._subpopulation

    def vector(
        self, prior: Distribution | Callable[..., Distribution], size: int | None = None
    ) -> Distribution:
        """`prior` over probability vectors, with an entry per label unless `size` is given."""
        return _sized(prior, (size or self.n_labels,))

    def matrix(self, prior: Distribution | Callable[..., Distribution]) -> Distribution:
        """`prior` over matrices with a probability vector over labels for each label."""
        return _sized(prior, (self.n_labels, self.n_labels))

    def subpopulation_mean(self, values: Tensor) -> Tensor:
        """Average a tensor with a row per annotator into one with a row per subpopulation."""
        sizes = torch.bincount(self.membership, minlength=self.n_subpopulations)
        totals = values.new_zeros(self.n_subpopulations, *values.shape[1:])
        return totals.index_add(0, self.membership, values) / sizes.view(
            -1, *[1] * (values.dim() - 1)
        )

    def shape(self, level: Level) -> tuple[int, ...]:
        return (1,) * (PLATE_NESTING - level) + self.label.shape[PLATE_NESTING - level :]

    def position(self, level: Level) -> Tensor:
        """Where each of this level's entries lies in a flat array over the whole data set."""
        if level == Level.ANNOTATION:
            return self.row
        if level == Level.ITEM or self._subpopulation is None:
            return self.item.view(self.shape(Level.ITEM))
        return (self.item * self.n_subpopulations + self._subpopulation)[None]


def _sized(
    prior: Distribution | Callable[..., Distribution], shape: tuple[int, ...]
) -> Distribution:
    fn = prior if isinstance(prior, Distribution) else prior(shape)
    given = tuple(fn.batch_shape + fn.event_shape)
    if given not in (shape, shape[-1:]):
        raise DataError(
            f"A {type(fn).__name__} prior has shape {given}, but these data need {shape}. "
            "Resize it, or use nm.SymmetricDirichlet, which sizes itself."
        )
    return fn.expand(torch.Size(shape[:-1])).to_event()  # type: ignore[attr-defined]

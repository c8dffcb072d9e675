"""The opaque stand-in for a Beta or Dirichlet draw under the natural step."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import torch
from pyro.poutine.messenger import Messenger
from torch import Tensor


class NotConjugate(Exception):
    """The model does something that the natural step cannot fit; the message says what."""


class Table:
    """Log-probabilities that can be indexed once and drawn from, and nothing else.

    Any other use fails, which is how a model is found not to be conjugate.
    """

    __slots__ = ("_binary", "_index", "_name", "_source")

    def __init__(
        self, source: "Tables", name: str, binary: bool, index: tuple[Tensor, ...] = ()
    ) -> None:
        self._source, self._name, self._binary, self._index = source, name, binary, index

    def __getitem__(self, key: Any) -> "Table":
        index = as_index(key)
        rows = self._source.current[self._name].dim() - 1
        if self._index or index is None or len(index) > rows:
            self._refuse()
        return Table(self._source, self._name, self._binary, index)

    def _open(self, binary: bool) -> tuple[Tensor, tuple[Tensor, ...]]:
        if binary != self._binary:
            self._refuse()
        return self._source.current[self._name], self._index

    def _refuse(self, *_: object) -> NoReturn:
        raise NotConjugate(f"{self._name!r} is used for more than indexing and drawing")

    __getattr__ = __bool__ = __iter__ = __eq__ = __ne__ = _refuse  # type: ignore[assignment]


def as_index(key: Any) -> tuple[Tensor, ...] | None:
    """`key` as integer tensors, or None if it slices or masks."""
    parts = key if isinstance(key, tuple) else (key,)
    index = tuple(torch.tensor(part) if isinstance(part, int) else part for part in parts)
    plain = all(isinstance(part, Tensor) and part.dtype == torch.long for part in index)
    return index if plain else None


class Tables(Messenger):
    """Answer each named site with a table, and keep it out of the objective.

    `expected` holds E[log θ]. `means` holds log E[θ], which sums to one as predictions must.
    """

    def __init__(
        self,
        expected: Mapping[str, Tensor],
        binary: Mapping[str, bool],
        means: Mapping[str, Tensor] | None = None,
    ) -> None:
        super().__init__()
        self.current, self.binary, self.means = expected, binary, means or expected

    def _pyro_sample(self, msg: dict[str, Any]) -> None:
        if (name := msg["name"]) in self.current:
            msg.update(value=Table(self, name, self.binary[name]), done=True, stop=True)

    @contextmanager
    def predictive(self) -> Iterator[None]:
        expected, self.current = self.current, self.means
        try:
            yield
        finally:
            self.current = expected

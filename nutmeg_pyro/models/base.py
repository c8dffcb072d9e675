"""What inference expects of a model."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from nutmeg_pyro.inference.block import Block


class Model:
    """Priors in the constructor, and a Pyro function of one block of items.

    The function samples `truth` and observes `label`; docs/extending.md has the whole contract.
    """

    #: Fit continuous latents at their posterior mode.
    point_estimates: ClassVar[bool] = False
    #: Labels must lie on a scale; `order` gives it when they are not numbers.
    ordinal: ClassVar[bool] = False
    order: Sequence[Any] | None = None
    #: Sites whose values or axes are labels, and the column names for them in `Result.latents`.
    label_axes: ClassVar[Mapping[str, tuple[str, ...]]] = {"spam": ("label",)}

    def __call__(self, data: Block) -> None:
        raise NotImplementedError

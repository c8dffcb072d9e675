"""The ways in which HierarchicalNutmeg turns an item's severity into an answer."""

from nutmeg_pyro.models.scales.base import Scale, Views
from nutmeg_pyro.models.scales.choice import fall_near_each_other
from nutmeg_pyro.models.scales.classes import Classes
from nutmeg_pyro.models.scales.format_2 import Ordered, Unordered
from nutmeg_pyro.models.scales.ratings import Ratings

__all__ = ["Ordered", "Scale", "Unordered", "Views", "fall_near_each_other", "scale_named"]


def scale_named(name: str, format_2: bool) -> type[Scale]:
    if format_2:
        return Ordered if name == "ordered" else Unordered
    return Ratings if name == "ordered" else Classes

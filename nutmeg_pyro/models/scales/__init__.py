"""The ways in which HierarchicalNutmeg turns an item's severity into an answer."""

from nutmeg_pyro.models.scales.base import Scale, Views
from nutmeg_pyro.models.scales.classes import Classes
from nutmeg_pyro.models.scales.ratings import Ratings
from nutmeg_pyro.models.scales.slider import Slider

__all__ = ["Classes", "Ratings", "Scale", "Slider", "Views"]

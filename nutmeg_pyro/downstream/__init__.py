"""Text classifiers trained on aggregated labels. Importing this brings in transformers."""

from nutmeg_pyro.downstream.classifier import Classifier
from nutmeg_pyro.downstream.handoff import to_dataset
from nutmeg_pyro.downstream.settings import Settings
from nutmeg_pyro.downstream.text import text_evidence
from nutmeg_pyro.downstream.training import train

__all__ = ["Classifier", "Settings", "text_evidence", "to_dataset", "train"]

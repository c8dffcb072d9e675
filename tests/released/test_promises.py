"""Programs written against each released commit keep working. Never regenerate their records."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from nutmeg_pyro.analysis.dissent import annotator_verdicts, written_off

import nutmeg_pyro as nm
from nutmeg_pyro.inference.likelihood.blocks import Batch
from tests.released.interface import record
from tests.support import RELEASED as SAVED

RELEASES = [json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.json"))]


@pytest.mark.filterwarnings("ignore::nutmeg_pyro.ConvergenceWarning")
def test_calls_config_keys_columns_and_estimates_are_kept():
    now = record()
    now["calls"]["Block"] += dir(Batch)  # the kind of block that a fit gives to a model
    lost = [
        (kind, owner, name)
        for release in RELEASES
        for kind in ("calls", "config", "columns")
        for owner, names in release[kind].items()
        for name in names
        if name not in now[kind][owner]
    ]
    assert len(RELEASES) == 2 and lost == []
    for release in RELEASES:
        for model, numbers in release["numbers"].items():
            np.testing.assert_allclose(now["numbers"][model], numbers, atol=1e-5)


def test_dissent_can_be_counted_for_a_result_of_format_1():
    result = nm.load(SAVED / "coupled_nutmeg")
    people = annotator_verdicts(result)
    assert list(people)[-4:] == ["against", "comparable", "backed", "verdict"]
    assert (people["backed"] <= people["against"]).all() and written_off(result).empty


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("models.base", "Model"),
        ("models.priors", "SymmetricDirichlet"),
        ("inference.block", "Block"),
        ("inference.layout", "Block"),
        ("inference.distributions", "Where"),
    ],
)
def test_moved_names_keep_their_import_paths(module, name):
    moved = importlib.import_module(f"nutmeg_pyro.{module}")
    assert getattr(moved, name) is getattr(importlib.import_module("nutmeg_pyro"), name)

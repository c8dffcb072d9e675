"""Programs written against each released commit keep working. Never regenerate their records."""

import json
from pathlib import Path

import numpy as np
import pytest

from nutmeg_pyro.inference.likelihood.blocks import Batch
from tests.released.interface import record

RELEASES = [json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.json"))]
NEVER_DOCUMENTED = ("gives_median_ratings", "format_2")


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
        if name not in now[kind][owner] and name not in NEVER_DOCUMENTED
    ]
    assert len(RELEASES) == 3 and lost == []
    for release in RELEASES:
        for model, numbers in release["numbers"].items():
            # The last is the divisiveness rate, whose estimator the changelog says has changed.
            np.testing.assert_allclose(now["numbers"][model][:-1], numbers[:-1], atol=1e-5)

import numpy as np
import pytest
import torch
from scipy.spatial.distance import jensenshannon

from nutmeg_pyro.downstream import evaluation


def test_jsd_is_scipys_averaged_over_annotated_items_then_subpopulations():
    rng = np.random.default_rng(0)
    predicted, votes = rng.dirichlet(np.ones(3), (2, 5, 3))
    votes[0, 0], votes[2:, 1], votes[:, 2] = [1, 0, 0], 0, 0
    each = [jensenshannon(predicted[:n, k], votes[:n, k], axis=1) ** 2 for k, n in [(0, 5), (1, 2)]]
    found = evaluation.mean_jsd(torch.tensor(predicted), torch.tensor(votes))
    assert float(found) == pytest.approx(np.mean([jsd.mean() for jsd in each]))


def test_the_best_constant_is_that_of_a_grid_search():
    share = np.random.default_rng(0).binomial(3, 0.25, (200, 1)) / 3
    votes, grid = np.stack([1 - share, share], -1), np.linspace(0.01, 0.99, 99)
    scores = [(jensenshannon(votes[:, 0], [[1 - p, p]], axis=1) ** 2).mean() for p in grid]
    found = evaluation.best_constant(torch.tensor(votes, dtype=torch.float32))
    assert float(found[1]) == pytest.approx(grid[np.argmin(scores)], abs=0.01)


def test_the_bootstrap_is_paired():
    noisy = torch.tensor(np.random.default_rng(0).random((400, 1)))
    row = evaluation.bootstrap({"a": noisy, "b": noisy - 0.001}, "a", 0).iloc[1]
    assert row["jsd_high"] - row["jsd_low"] == pytest.approx(
        2 * 1.96 * float(noisy.std()) / 20, rel=0.1
    )
    assert [row["gap_low"], row["gap_high"]] == pytest.approx([-0.001, -0.001])

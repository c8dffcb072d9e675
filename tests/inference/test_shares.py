"""A cell's own shares, against SciPy's Dirichlet-multinomial and against simulation."""

import numpy as np
import pytest
import torch
from pyro import deterministic, sample
from scipy import special, stats

import nutmeg_pyro as nm
from nutmeg_pyro.models.scales.classes import Commonest, chance_of_largest
from nutmeg_pyro.models.scales.ratings import Median
from tests.support import probabilities, table

MEANS = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
ODDS, STAYING = np.array([0.6, 0.4]), np.array([[0.8, 0.2], [0.2, 0.8]])


class TwoPoints(nm.Model):
    """Everyone is honest and alike, so nothing is approximate but the truth's closed form."""

    typical_answer = "commonest"

    def __call__(self, data):
        shares = Commonest(torch.tensor(MEANS).expand(2, 2, 3), torch.zeros(3))
        with data.items:
            consensus = sample("consensus", nm.Categorical(torch.tensor(ODDS)))
            with data.subpopulations:
                severity = sample("severity", nm.Categorical(torch.tensor(STAYING))[consensus])
                sample("truth", nm.Categorical(shares.before_votes()[0, 0])[severity])
                deterministic("share", shares.means[0, severity], event_dim=1)
                with data.annotations:
                    honest = sample("honest", nm.Bernoulli(1.0))
                    answer = nm.Categorical(shares.means[0])[severity]
                    sample("label", nm.Where(honest, answer, answer), obs=data.label)
        return shares


def joint(votes, weight):
    """Items × one group's severity × the other's, with the votes."""
    each = [stats.dirichlet_multinomial.pmf(votes, weight * mean, 6) for mean in MEANS]
    one, other = np.stack(each, -1).transpose(1, 0, 2)
    return np.einsum("c,cu,cv,iu,iv->iuv", ODDS, STAYING, STAYING, one, other)


def test_the_concentration_and_every_posterior_are_the_dirichlet_multinomials():
    rng = np.random.default_rng(0)
    own = rng.gamma(5 * MEANS[rng.integers(2, size=(60, 1)) ^ (rng.random((60, 2)) < 0.3)])
    votes = rng.multinomial(6, own / own.sum(-1, keepdims=True))
    label = np.concatenate([np.arange(3).repeat(cell) for cell in votes.reshape(-1, 3)])
    item, who = np.divmod(np.arange(720), 12)
    result = nm.fit(TwoPoints(), table(np.stack([item, who, who // 6, label], 1)))

    weight, grid = result.summary["concentration"], np.geomspace(1, 100, 200)
    posterior = [np.log(joint(votes, own).sum((1, 2))).sum() for own in grid]
    posterior += stats.norm.logpdf(np.log(grid), np.log(100), 1.5)
    assert weight == pytest.approx(grid[posterior.argmax()], rel=0.06) and 3 < weight < 9

    both = joint(votes, weight) / joint(votes, weight).sum((1, 2), keepdims=True)
    severity = np.stack([both.sum(2), both.sum(1)], 1)
    counts = weight * MEANS + votes[:, :, None]
    share = np.einsum("igv,igvk->igk", severity, counts) / (weight + 6)
    np.testing.assert_allclose(
        probabilities(result.latents["severity"]), severity.reshape(-1, 2), atol=1e-3
    )
    np.testing.assert_allclose(
        probabilities(result.labels, "share_"), share.reshape(-1, 3), atol=1e-3
    )

    top = np.eye(3)[rng.gamma(counts, size=(4000, *counts.shape)).argmax(-1)].mean(0)
    truth = np.einsum("igv,igvk->igk", severity, top)
    np.testing.assert_allclose(probabilities(result.labels), truth.reshape(-1, 3), atol=0.05)
    covariance = np.einsum("iuv,iuk,ivk->i", both, top[:, 0], top[:, 1]) - truth.prod(1).sum(1)
    assert covariance.max() > 0.015
    np.testing.assert_allclose(result.state.agreement.extra[:, 0, 1], covariance, atol=0.005)


@pytest.mark.parametrize(
    "counts", [[2, 1], [30, 20], [0.2, 0.1, 0.1], [9, 7, 4, 1], [3] + [0.01] * 99]
)
def test_the_chance_of_being_the_commonest_is_near_its_simulation(counts):
    top = np.random.default_rng(0).dirichlet(counts, 40_000).argmax(1)
    found = chance_of_largest(torch.tensor(counts, dtype=torch.float64))
    np.testing.assert_allclose(found, np.bincount(top, minlength=len(counts)) / 40_000, atol=0.04)


@pytest.mark.parametrize("votes", [[0, 0, 0], [3, 0, 1], [40, 15, 50]])
def test_the_chance_of_being_the_median_is_near_the_betas(votes):
    flat, zero = torch.tensor(MEANS[[0, 0]])[None], torch.tensor(0)
    shares = Median(flat, 2, torch.zeros(1, 2, 1), torch.zeros(()))
    counts = 8 * MEANS[0] + votes
    above = special.betainc(counts.cumsum()[:2], counts.sum() - counts.cumsum()[:2], 0.5)
    found = shares.typical(zero, zero, torch.tensor(votes), 8.0).mean(0)
    np.testing.assert_allclose(found, -np.diff([1, *above, 0]), atol=0.03)

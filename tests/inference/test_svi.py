"""Sites that climb the gradient, alone and beside conjugate ones."""

from typing import ClassVar

import numpy as np
import pyro
import pyro.distributions as dist
import pytest
import torch
from pyro import sample

import nutmeg_pyro as nm
from tests.models.own_models import documented
from tests.support import table


def test_svi_agrees_with_the_natural_step_at_the_papers_settings():
    frame = nm.simulate().annotations
    natural, svi = (nm.fit(nm.Nutmeg(), frame, inference=way) for way in ("natural", "svi"))
    assert (natural.inference, svi.inference, svi.converged) == ("natural", "svi", True)
    annotated = natural.labels["n_annotations"] > 0
    assert (natural.labels["label"] == svi.labels["label"])[annotated].mean() >= 0.99
    assert natural.annotators["competence"].corr(svi.annotators["competence"]) > 0.95


def test_a_slow_fit_is_not_called_converged(small):
    with pytest.warns(nm.ConvergenceWarning):
        nm.fit(nm.Mace(), small.annotations, inference="svi", learning_rate=1e-3, max_steps=200)


@pytest.mark.filterwarnings("ignore::nutmeg_pyro.ConvergenceWarning")
def test_every_restart_begins_from_a_parameters_first_value(small):
    seen = []

    class Learned(nm.Mace):
        def __call__(self, data):
            weight = pyro.param("weight", torch.zeros(()))
            seen.append(weight.item())
            pyro.factor("pull", -((weight - 5) ** 2))
            super().__call__(data)

    nm.fit(Learned(), small.annotations, restarts=2, max_steps=4)
    moved = np.array(seen) != 0
    assert (moved[:-1] & ~moved[1:]).sum() >= 2


class Measured(nm.Nutmeg):
    """Beside Nutmeg, a normal per item, cell, annotation and annotator, each observed once."""

    point_estimates = ("item", "cell", "annotation", "person")

    def __call__(self, data):
        def measure(name, value):
            sample(f"{name} seen", dist.Normal(sample(name, dist.Normal(0.0, 1.0)), 1.0), obs=value)

        super().__call__(data)
        with data.annotators:
            measure("person", torch.arange(data.n_annotators) / 4)
        with data.items:
            measure("item", data.item / 4)
            with data.subpopulations:
                measure("cell", 1.0 + data.subpopulation)
                with data.annotations:
                    measure("annotation", data.annotator / 4)


@pytest.mark.parametrize("modes", [Measured.point_estimates, ()])
def test_local_latents_line_up_with_their_ids_and_ignore_padding(modes, monkeypatch):
    """The posterior mean is half of what was observed, whatever the size of the cell."""
    monkeypatch.setattr(Measured, "point_estimates", modes)
    rows = [(i, j, j % 2, (i + j) % 2) for i in range(8) for j in range(7 - i % 7)]
    latents = nm.fit(Measured(), table(rows[::-1]), tolerance=1e-5).latents
    seen = {
        "person": lambda t: t["annotator"] / 4,
        "item": lambda t: t["item"] / 4,
        "cell": lambda t: 1.0 + t["subpopulation"],
        "annotation": lambda t: t["annotator"] / 4,
    }
    for name, value in seen.items():
        found = latents[name].dropna(subset="mean")
        np.testing.assert_allclose(found["mean"], value(found) / 2, atol=0.05)
        assert modes or found["sd"].mean() == pytest.approx(0.5**0.5, abs=0.05)
    assert latents["cell"]["mean"].isna().sum() == 1  # the cell that nobody annotated


def test_the_documented_factor_finds_a_known_posterior(small):
    class Counted(nm.Mace):
        posterior_factors: ClassVar = {"rate": documented("gamma", "GammaFactor")}

        def __call__(self, data):
            super().__call__(data)
            rate = sample("rate", dist.Gamma(2.0, 1.0))
            sample("count", dist.Poisson(3 * rate), obs=torch.tensor(7.0))

    result = nm.fit(Counted(), small.annotations, tolerance=1e-4)
    assert result.summary["sites"] == {
        "competence": "conjugate",
        "spam": "conjugate",
        "rate": "Gamma",
    }
    found = result.latents["rate"].iloc[0]  # against Gamma(9, 4)
    assert (found["mean"], found["sd"]) == pytest.approx((9 / 4, 3 / 4), rel=0.2)

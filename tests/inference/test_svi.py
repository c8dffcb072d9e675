import numpy as np
import pyro.distributions as dist
import pytest

import nutmeg_pyro as nm
from tests.support import crowd, table


def test_svi_agrees_with_the_natural_step_at_the_papers_settings():
    frame = nm.simulate().annotations
    natural, svi = (nm.fit(nm.Nutmeg(), frame, inference=way) for way in ("natural", "svi"))
    assert (natural.inference, svi.inference, svi.converged) == ("natural", "svi", True)
    annotated = natural.labels["n_annotations"] > 0
    assert (natural.labels["label"] == svi.labels["label"])[annotated].mean() >= 0.99
    assert natural.annotators["competence"].corr(svi.annotators["competence"]) > 0.95


def drawn_from_the_model(seed, a, b):
    rng = np.random.default_rng(seed)
    item, who = crowd(2000, 500, 5, rng)
    group = (np.arange(500) < 100).astype(int)[who]
    competence, spam = rng.beta(a, b, 500), rng.beta(10, 10, 500)
    honest, truth = rng.random(len(who)) < competence[who], rng.integers(2, size=(2000, 2))
    label = np.where(honest, truth[item, group], rng.random(len(who)) < spam[who])
    return table(np.stack([item, who, group, label], 1)), competence


@pytest.mark.parametrize(("inference", "documented"), [("natural", 0.57), ("svi", 0.81)])
def test_coverage_of_the_90_percent_intervals_is_as_documented(inference, documented):
    frame, competence = drawn_from_the_model(0, 0.5, 0.5)
    model = nm.Nutmeg(competence_prior=dist.Beta(0.5, 0.5))
    found = nm.fit(model, frame, inference=inference).annotators
    covered = (
        (found["competence_low"] < competence) & (competence < found["competence_high"])
    ).mean()
    assert covered == pytest.approx(documented, abs=0.03)

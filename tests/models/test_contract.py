"""What every model promises."""

import numpy as np
import pandas as pd
import pytest

import nutmeg_pyro as nm
from tests.support import EVERY_MODEL, LATENT, accuracy, probabilities, table

pytestmark = pytest.mark.filterwarnings("ignore::nutmeg_pyro.ConvergenceWarning")
every_model = pytest.mark.parametrize("model", EVERY_MODEL)


def brief(model):
    return {"max_steps": 25} if model in (nm.GradedNutmeg, nm.HierarchicalNutmeg) else {}


@every_model
def test_tables_predictions_and_round_trip(model, small, tmp_path):
    frame = small.annotations.assign(item=lambda f: "i" + f["item"].astype(str))
    result = nm.fit(model(), frame)
    labels, people = result.labels, result.annotators
    assert result.converged
    assert [name for name in labels if not name.startswith("mean")][:10] == [
        *("item", "subpopulation", "label", "confidence", "n_annotations", "imputed", "tied"),
        *("p_0", "p_1", "p_2"),
    ]
    assert len(labels) == 120
    np.testing.assert_allclose(probabilities(labels).sum(1), 1)
    own = probabilities(labels)[np.arange(120), labels["label"]]
    np.testing.assert_allclose(own, labels["confidence"])
    assert "share_0" in labels or (own == probabilities(labels).max(1)).all()
    truth = small.truth.assign(item=lambda f: "i" + f["item"].astype(str))
    assert accuracy(result, truth[truth["subpopulation"] == "majority"]) > 0.8
    assert list(people)[:6] == [
        *("annotator", "subpopulation", "n_annotations"),
        *("competence", "competence_low", "competence_high"),
    ]
    assert people["n_annotations"].sum() == len(result.annotations) == len(frame)
    assert ("p_spam" in result.annotations) == ("honest" in result.latents)
    assert result.divisiveness["rate"].between(0, 1).tolist() == [True]

    asked = pd.DataFrame({"item": ["i0", "new", "i0"], "annotator": [0, 0, 99]}, index=[7, 7, 3])
    predicted = result.predict(asked)
    assert (list(predicted.index), list(predicted)) == ([7, 7, 3], [0, 1, 2])
    assert (predicted > 0).all(axis=None)
    np.testing.assert_allclose(predicted.sum(axis=1), 1)

    result.save(tmp_path / "saved")
    loaded = nm.load(tmp_path / "saved")
    for name in ("labels", "annotators", "annotations", "divisiveness"):
        pd.testing.assert_frame_equal(
            getattr(loaded, name), getattr(result, name), check_exact=True
        )
    for name in result.latents:
        pd.testing.assert_frame_equal(loaded.latents[name], result.latents[name], check_exact=True)
    pd.testing.assert_frame_equal(loaded.predict(asked), predicted, check_exact=True)
    assert (loaded.elbo, loaded.summary) == (result.elbo, result.summary)

    labels["label"] = -1
    assert (result.labels["label"] >= 0).all()


@pytest.mark.parametrize("model", [nm.Nutmeg, nm.Bcc, nm.HierarchicalNutmeg, nm.MajorityVote])
def test_replicates_resemble_the_annotations(model):
    frame = nm.simulate(n_items=150, n_annotators=12, seed=3).annotations
    frame.loc[frame["annotator"] == 0, "label"] = 1
    state = nm.fit(model(), frame, max_steps=12).state
    drawn, data = state.simulate(6), state.data

    def agreement(labels):
        return pd.Series(labels).groupby(data.item).var().mean()

    assert drawn.shape == (6, len(frame)) and (drawn[0] != drawn[1]).any()
    np.testing.assert_array_equal(drawn, state.simulate(6))
    assert np.mean([*map(agreement, drawn)]) == pytest.approx(agreement(data.label), abs=0.05)
    if model in (nm.Bcc, nm.HierarchicalNutmeg):
        assert drawn[:, data.annotator == 0].mean() > 0.9


DEGENERATE = {
    "one annotation": [(0, 0, "a", 1)],
    "one item": [(0, j, "ab"[j % 2], j % 3) for j in range(6)],
    "one annotator": [(i, 0, "a", i % 2) for i in range(6)],
    "one label": [(i, j, "ab"[j % 2], 5) for i in range(3) for j in range(3)],
    "a crowded item": [(0, j, "ab"[j % 2], int(j % 5 > 0)) for j in range(4000)] + [(1, 0, "a", 0)],
}


@every_model
@pytest.mark.parametrize("shape", DEGENERATE)
def test_degenerate_shapes_give_finite_answers(model, shape):
    frame = table(DEGENERATE[shape])
    result = nm.fit(model(), frame, max_steps=10)
    np.testing.assert_allclose(probabilities(result.labels).sum(1), 1)
    np.testing.assert_allclose(result.predict(frame.head()).sum(axis=1), 1)
    assert model is nm.MajorityVote or np.isfinite(result.annotators["competence"]).all()


@every_model
def test_row_order_and_names_change_nothing(model, small):
    frame, rng = small.annotations, np.random.default_rng(0)
    items, people = rng.permutation(60), rng.permutation(15)
    groups = {"majority": "z", "minority": "a"}
    renamed = frame.assign(
        item=items[frame["item"]],
        annotator=people[frame["annotator"]].astype(str),
        subpopulation=frame["subpopulation"].map(groups),
    ).sample(frac=1, random_state=0)
    before, after = (nm.fit(model(), f, **brief(model)).labels for f in (frame, renamed))
    keys = list(zip(items[before["item"]], before["subpopulation"].map(groups), strict=True))
    after = after.set_index(["item", "subpopulation"]).loc[keys]
    np.testing.assert_allclose(probabilities(after), probabilities(before), atol=1e-6)


@pytest.mark.parametrize("model", LATENT)
def test_gold_clamps_the_truth_against_the_votes(model, small):
    wrong = small.truth.query("item < 3 and subpopulation == 'majority'")
    gold = wrong.assign(label=(wrong["label"] + 1) % 3)[["item", "label"]]
    cells = nm.fit(model(), small.annotations, gold=gold, **brief(model)).labels.query("item < 3")
    assert cells["label"].tolist() == gold["label"].repeat(2).tolist()
    np.testing.assert_allclose(cells["confidence"], 1)

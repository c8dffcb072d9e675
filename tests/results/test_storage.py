import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyro.distributions as dist
import pytest
import torch
from pyro import sample

import nutmeg_pyro as nm
from tests.support import LATENT, table

RELEASED = Path(__file__).parent / "format_1"


@pytest.mark.parametrize("name", ["coupled_nutmeg", "graded_nutmeg"])
def test_a_result_of_format_1_opens_whole(name):
    """Never regenerate these folders: they stand for what users have saved."""
    result = nm.load(RELEASED / name)
    expected = json.loads((RELEASED / f"{name}.json").read_text())
    assert result.labels["item"][0] == "007"
    assert list(result.latents) == expected["latents"]
    assert result.labels["label"].tolist() == expected["labels"]
    np.testing.assert_allclose(result.annotators["competence"], expected["competence"])
    np.testing.assert_allclose(result.predict(result.annotations), expected["predicted"])


@pytest.mark.parametrize("name", ["nutmeg", "ratings", "classes", "yes_no"])
def test_a_result_of_format_2_opens_whole_and_can_be_saved_again(name, tmp_path):
    """Saved at 3192459, and never to be regenerated. The last three are HierarchicalNutmeg's."""
    folder = RELEASED.with_name("format_2")
    nm.load(folder / name).save(tmp_path / "again")
    result = nm.load(tmp_path / "again")
    expected = json.loads((folder / f"{name}.json").read_text())
    assert list(result.latents) == expected["latents"]
    assert result.labels["label"].tolist() == expected["labels"]
    np.testing.assert_allclose(result.annotators["competence"], expected["competence"])
    predicted = result.predict(pd.DataFrame(expected["asked"]))
    np.testing.assert_allclose(predicted, expected["predicted"], atol=1e-6)
    assert (result.label_next(5)["gain"] > 0).all()
    np.testing.assert_allclose(result.state.agreement.prior, expected["prior_agreement"])


class Difficulty(nm.HierarchicalNutmeg):
    def honesty(self, data, competence):
        return competence * torch.sigmoid(-sample("difficulty", dist.Normal(-2.0, 2.0)))


@pytest.fixture
def without_live_models(monkeypatch):
    def forget():
        for model in LATENT:
            monkeypatch.setattr(model, "__call__", lambda *_: pytest.fail("A live model was run."))

    return forget


@pytest.mark.parametrize(
    "path", sorted(RELEASED.with_name("format_3").glob("*.json")), ids=lambda p: p.stem
)
def test_a_result_of_format_3_opens_whole_and_can_be_saved_again(
    path, tmp_path, without_live_models
):
    """Saved at 5f1e770, and never to be regenerated. One is of a user's subclass."""
    without_live_models()
    model = Difficulty() if path.stem == "difficulty" else None
    first, expected = nm.load(path.with_suffix(""), model), json.loads(path.read_text())
    first.save(tmp_path / "again")
    copied = first if model else pickle.loads(pickle.dumps(first))
    for result in (copied, nm.load(tmp_path / "again", model)):
        assert list(result.latents) == expected["latents"]
        assert result.labels["label"].dropna().tolist() == [
            x for x in expected["labels"] if x is not None
        ]
        np.testing.assert_allclose(result.annotators["competence"], expected["competence"])
        predicted = result.predict(pd.DataFrame(expected["asked"]))
        np.testing.assert_allclose(predicted, expected["predicted"], atol=1e-6)
        if not result.state.pooled:
            np.testing.assert_allclose(result.state.agreement.prior, expected["prior_agreement"])


@pytest.mark.filterwarnings("ignore::nutmeg_pyro.ConvergenceWarning")
@pytest.mark.parametrize("model", LATENT)
def test_a_saved_result_needs_none_of_its_models_formulas(
    model, small, tmp_path, without_live_models
):
    def asked(result):
        tables = result.predict(small.annotations), result.check(), result.divisive_items()
        return [*tables, result.label_next(5), result.population({"majority": 1, "minority": 1})]

    result = nm.fit(model(), small.annotations, max_steps=20)
    result.save(tmp_path / "saved")
    before = asked(result)
    without_live_models()
    for table_before, table_after in zip(before, asked(nm.load(tmp_path / "saved")), strict=True):
        pd.testing.assert_frame_equal(table_before, table_after)


@pytest.mark.filterwarnings("ignore::nutmeg_pyro.ConvergenceWarning")
@pytest.mark.parametrize("n_labels", [3, 12])
@pytest.mark.parametrize("model", [nm.Nutmeg, nm.Mace, nm.CoupledNutmeg, nm.Bcc, nm.GradedNutmeg])
def test_the_tables_predict_as_the_models_own_code_does(model, n_labels):
    frame = nm.simulate(n_items=40, n_annotators=10, n_labels=n_labels).annotations
    asked = frame.assign(item=frame["item"] + 1)
    own = type("Own", (model,), {"__module__": __name__})
    by_tables, by_code = (nm.fit(kind(), frame, max_steps=20) for kind in (model, own))
    assert by_tables.state.tables and not by_code.state.tables
    # With Gaussian latents, the tables are each averaged over the draws before they multiply.
    error = abs(by_tables.predict(asked) - by_code.predict(asked)).to_numpy().mean()
    assert error < (0.01 if model is nm.GradedNutmeg else 1e-10)


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("result.json", lambda b: b.replace(b'version": 1', b'version": 99'), "Upgrade"),
        ("result.json", lambda b: b[:50], "damaged"),
        ("labels.parquet", lambda b: b[:-9], "labels.parquet has changed"),
        ("state/fit.safetensors", lambda b: b[:-1] + b"x", "damaged"),
    ],
)
def test_a_newer_or_damaged_result_is_refused(file, spoil, message, tmp_path):
    folder = shutil.copytree(RELEASED / "coupled_nutmeg", tmp_path / "copy")
    (folder / file).write_bytes(spoil((folder / file).read_bytes()))
    with pytest.raises(nm.DataError, match=message):
        nm.load(folder)


def test_ids_of_mixed_types_keep_them(tmp_path):
    frame = table([(1, 2**63 + 1, "a", True), ("1", 2, "b", False), (2.5, 2, "b", True)])
    result = nm.fit(nm.Nutmeg(), frame)
    result.save(tmp_path / "saved")
    loaded = nm.load(tmp_path / "saved")
    assert set(loaded.labels["item"]) == {1, "1", 2.5}
    pd.testing.assert_frame_equal(loaded.annotations, result.annotations)
    pd.testing.assert_frame_equal(loaded.predict(frame), result.predict(frame))

"""The code on docs/extending.md, run as it is printed."""

import importlib
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import nutmeg_pyro as nm
from tests.support import ROOT, crowd, table

PAGE = (ROOT / "docs" / "extending.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def modules(tmp_path, monkeypatch):
    for name, code in re.findall(r"Save it as `(\w+\.py)`:\s+```python\n(.*?)```", PAGE, re.S):
        (tmp_path / name).write_text(code)
    monkeypatch.syspath_prepend(tmp_path)


def planted(honesty, rng):
    item, who = crowd(len(honesty), 40, 20, rng)
    honest = rng.random(len(item)) < honesty[item]
    label = np.where(honest, item % 4, rng.integers(4, size=len(item)))
    frame = table(np.stack([item, who, who % 2, label], 1))
    return frame.assign(item=[f"post {i:03}" for i in item])


def test_ambiguous_items_are_found():
    rng = np.random.default_rng(0)
    ambiguous = rng.random(200) < 0.25
    model = importlib.import_module("ambiguity").Ambiguity()
    result = nm.fit(model, planted(np.where(ambiguous, 0, 0.9), rng))
    found = result.latents["ambiguous"]
    assert (result.inference, found["item"][7]) == ("natural", "post 007")
    assert roc_auc_score(ambiguous, found["p_1"]) > 0.99
    assert result.latents["ambiguous_rate"]["mean"][0] == pytest.approx(ambiguous.mean(), abs=0.03)


def test_item_difficulty_is_found_and_survives_saving(tmp_path):
    rng = np.random.default_rng(0)
    difficulty = rng.normal(0, 1.5, 200)
    model, frame = (
        importlib.import_module("difficulty").Difficulty(),
        planted(expit(1 - difficulty), rng),
    )
    result = nm.fit(model, frame)
    found = result.latents["difficulty"]
    assert (result.inference, found["item"][7]) == ("svi", "post 007")
    assert np.corrcoef(found["mean"], difficulty)[0, 1] > 0.8

    result.save(tmp_path / "saved")
    with pytest.raises(nm.DataError, match="model=YourModel"):
        nm.load(tmp_path / "saved").predict(frame)
    again = nm.load(tmp_path / "saved", model=model).predict(frame.head())
    pd.testing.assert_frame_equal(again, result.predict(frame.head()))


@pytest.mark.filterwarnings("ignore::nutmeg_pyro.ConvergenceWarning")
@pytest.mark.parametrize("command", re.findall(r"^python -m nutmeg_pyro (.*)", PAGE, re.M))
def test_each_command_runs(command, cli):
    cli(*command.split(), "data.n_items=100", "inference.max_steps=20", "output_dir=out")
    result = nm.load("out")
    assert result.inference == ("svi" if re.search("_normal|Difficulty", command) else "natural")
    assert ("ambiguous" in result.latents) == ("Ambiguity" in command)
    assert ("difficulty" in result.latents) == ("Difficulty" in command)

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nutmeg_pyro as nm
from tests.support import table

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
    np.testing.assert_allclose(result.label_next(5)["gain"], expected["gains"])
    np.testing.assert_allclose(result.state.prior_agreement(), expected["prior_agreement"])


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

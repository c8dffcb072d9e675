import numpy as np
import pandas as pd
import pytest

import nutmeg_pyro as nm
from nutmeg_pyro.downstream import to_dataset
from nutmeg_pyro.downstream.examples import soft_labels
from tests.support import probabilities, table

ROWS = [(0, "a", "x", "rude"), (0, "b", "x", "rude"), (0, "c", "x", "fine"), (0, "d", "y", "fine")]
FRAME = table([*ROWS, (1, "a", "x", "fine")]).assign(
    text=["zero", None, "zero", "zero", "one"], split=["train"] * 4 + ["dev"]
)


def test_a_row_per_annotated_cell():
    dataset = to_dataset(nm.fit(nm.MajorityVote(True), FRAME), FRAME)
    found = dataset.to_dict()
    assert dataset.features["label"].names == ["fine", "rude"]
    np.testing.assert_allclose(found.pop("soft_label"), [[1 / 3, 2 / 3], [1, 0], [1, 0]])
    assert found.pop("weight") == pytest.approx([9 / 5, 3 / 5, 3 / 5])
    assert found == {
        "item": [0, 0, 1],
        "text": ["zero", "zero", "one"],
        "split": ["train", "train", "validation"],
        "subpopulation": ["x", "y", "x"],
        "label": [1, 0, 0],
    }


def test_a_single_truth_gives_a_row_per_item_and_spam_weighs_little():
    frame = nm.simulate(n_items=60, n_annotators=10, spam_rate=0.3, texts=True).annotations
    result = nm.fit(nm.Mace(), frame)
    found = to_dataset(result, frame).to_pandas().set_index("item")
    honest = 5 - result.annotations.groupby("item")["p_spam"].sum()
    assert len(found) == 60 and honest.std() > 0.1
    np.testing.assert_allclose(found["weight"], (honest / honest.mean())[found.index], rtol=1e-5)


@pytest.mark.filterwarnings("ignore::nutmeg_pyro.ConvergenceWarning")
@pytest.mark.parametrize(("soft", "prefix"), [("auto", "share"), ("probabilities", "p")])
def test_soft_labels_are_shares_where_the_model_has_them(soft, prefix):
    result = nm.fit(nm.HierarchicalNutmeg(), FRAME, max_steps=3)
    expected = result.labels.query("not imputed")[[f"{prefix}_fine", f"{prefix}_rude"]]
    found = to_dataset(result, FRAME, soft).to_dict()["soft_label"]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("scale", ["ordered", "unordered"])
def test_a_hard_label_is_the_results_and_for_classes_the_top_of_the_soft_one(scale):
    frame = nm.simulate(n_items=200, n_labels=4, individual_variation=0.35, texts=True).annotations
    result = nm.fit(nm.HierarchicalNutmeg(scale), frame)
    cells, found = result.labels.query("not imputed"), to_dataset(result, frame).to_dict()
    assert (cells["label"] != probabilities(cells).argmax(1)).any()  # or this would be easy
    assert found["label"] == cells["label"].tolist()
    assert soft_labels(cells, pd.RangeIndex(4), "hard").argmax(1).tolist() == found["label"]
    assert scale == "ordered" or np.argmax(found["soft_label"], 1).tolist() == found["label"]


@pytest.mark.parametrize(
    ("frame", "soft", "message"),
    [
        (FRAME.drop(columns="text"), "auto", "texts"),
        (FRAME.drop(columns="item"), "auto", "item and text"),
        (FRAME[:4], "auto", "lacks 1 of"),
        (pd.concat([FRAME, FRAME[-1:].assign(text="other")]), "auto", "more than one text"),
        (FRAME, "share", "hierarchical_nutmeg"),
    ],
)
def test_a_frame_that_does_not_fit_is_refused(frame, soft, message):
    with pytest.raises(nm.DataError, match=message):
        to_dataset(nm.fit(nm.MajorityVote(), FRAME), frame, soft)

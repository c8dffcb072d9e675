import numpy as np
import pytest

import nutmeg_pyro as nm
from tests.support import table


def rejections(n, **settings):
    frames = (nm.simulate(seed=seed, **settings).annotations for seed in range(n))
    return np.mean([nm.permutation_test(f, permutations=199).p_value <= 0.05 for f in frames])


@pytest.mark.parametrize("settings", [{}, {"n_labels": 4, "shares": (0.6, 0.3, 0.1)}])
def test_the_level_holds_on_null_data(settings):
    assert 0.02 <= rejections(300, divisiveness=0, **settings) <= 0.08


def test_a_divisiveness_of_a_tenth_is_found():
    assert rejections(100, divisiveness=0.1) >= 0.95


def test_the_statistic_is_the_mean_squared_residual_of_a_cell():
    frame = nm.simulate().annotations
    residual = frame["label"] - frame.groupby("item")["label"].transform("mean")
    cells = residual.groupby([frame["item"], frame["subpopulation"]])
    expected = (cells.sum() ** 2 / cells.size()).mean()
    assert nm.permutation_test(frame, permutations=9).statistic == pytest.approx(expected)


def test_six_annotators_are_too_few_and_missing_ones_do_not_count():
    groups = ["a"] * 3 + ["b"] * 3 + ["(missing)"] * 4
    frame = table([(i, j, g, int(g == "a")) for i in range(20) for j, g in enumerate(groups)])
    test = nm.permutation_test(frame)
    assert test.p_value == test.smallest_p_value == pytest.approx(0.1)
    assert "too few annotators" in test.verdict


def test_groups_that_share_no_items_cannot_be_compared():
    frame = table([(j // 2, j, j < 10, j % 2) for j in range(20)])
    assert "hardly share items" in nm.permutation_test(frame).verdict


def test_popquorn_differs_by_race_and_not_by_gender(real):
    path = real / "popquorn" / "offensiveness" / "raw_data.csv"
    columns = {"item": "instance_id", "annotator": "user_id", "label": "offensiveness"}
    race, gender = (
        nm.permutation_test(nm.read(path, **columns, subpopulation=name, binarize_at=3)).p_value
        for name in ("race", "gender")
    )
    assert race <= 0.01 and gender > 0.05

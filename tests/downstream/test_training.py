from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import nutmeg_pyro as nm
from nutmeg_pyro.data.splits import with_splits
from nutmeg_pyro.downstream import Classifier, Settings, train
from nutmeg_pyro.downstream.examples import Corpus, build_examples
from tests.support import probabilities, table

TEXTS = ["I think the soup was lovely.", "Frankly, the election is awful!"]
FRAME = with_splits(nm.simulate(n_items=120, n_annotators=12, texts=True).annotations, 0)
KNOWN = FRAME[FRAME["split"] != "test"]


@pytest.fixture
def brief(tiny_encoder):
    return Settings(
        encoder=tiny_encoder, regime="finetune", epochs=2, batch_size=32, learning_rate=2e-3
    )


@pytest.mark.parametrize("regime", ["frozen", "finetune"])
@pytest.mark.parametrize(
    ("model", "layout"), [(nm.Nutmeg, "subpopulation"), (nm.Mace, "single"), (None, "annotator")]
)
def test_each_layout_trains_and_reloads_exactly(model, layout, regime, brief, tmp_path):
    trained = train(model and nm.fit(model(), KNOWN), FRAME, replace(brief, regime=regime))
    assert (trained.metrics["heads"], trained.metrics["regime"]) == (layout, regime)
    predicted = trained.classifier.predict(TEXTS)
    assert list(predicted) == ["text", "subpopulation", "label", "p_0", "p_1"]
    np.testing.assert_allclose(probabilities(predicted).sum(1), 1, atol=1e-6)
    assert (predicted["p_1"][0] == predicted["p_1"][1]) == (layout == "single")
    trained.classifier.save(tmp_path / "model")
    again = Classifier.load(tmp_path / "model").predict(TEXTS)
    pd.testing.assert_frame_equal(again, predicted, check_exact=True)


def test_targets_and_masks():
    rows = [(0, "a", "x", 1), (0, "b", "x", 1), (0, "c", "x", 0), (0, "d", "y", 0)]
    frame = table([*rows, (1, "a", "x", 0), (1, "b", "x", 1)]).assign(text="t", split="train")
    corpus, result = Corpus.of(frame, pd.Index([0, 1])), nm.fit(nm.MajorityVote(True), frame)

    def built(**options):
        return build_examples(corpus, result, Settings(**options))

    assert built().targets.tolist() == [[[0, 1], [1, 0]], [[0.5, 0.5], [0, 0]]]
    assert built(use_imputed=True).targets[1, 1].tolist() == [1, 0]
    assert built(targets="probabilities").targets[0, 0].tolist() == pytest.approx([1 / 3, 2 / 3])
    np.testing.assert_allclose(built(heads="annotator").mixture, [[1 / 3] * 3 + [0], [0, 0, 0, 1]])
    with pytest.raises(nm.DataError, match="graded_nutmeg"):
        built(targets="share")


def test_test_items_are_neither_aggregated_nor_learned_from(tiny_encoder):
    settings, result = Settings(encoder=tiny_encoder), nm.fit(nm.Nutmeg(), KNOWN)
    with pytest.raises(nm.DataError, match="fitted on test items"):
        train(nm.fit(nm.Nutmeg(), FRAME), FRAME, settings)
    flipped = FRAME.assign(label=FRAME["label"] ^ (FRAME["split"] == "test").astype(int))
    usual, other = (train(result, frame, settings) for frame in (FRAME, flipped))
    pd.testing.assert_frame_equal(usual.predictions, other.predictions)
    assert usual.metrics["test"] != other.metrics["test"]


def test_nutmegs_labels_teach_the_minoritys_view_and_maces_do_not(brief):
    drawn = nm.simulate(n_items=1200, divisiveness=0.4, texts=True)
    frame, right = with_splits(drawn.annotations, 0), {}
    for model in (nm.Nutmeg, nm.Mace):
        result = nm.fit(model(), frame[frame["split"] != "test"])
        cells = train(result, frame, replace(brief, epochs=8, batch_size=16)).predictions
        cells = cells.merge(drawn.truth, on=["item", "subpopulation"])
        cells = cells.query("split == 'test' and subpopulation == 'minority'")
        right[model] = (cells["label_x"] == cells["label_y"]).mean()
    assert right[nm.Nutmeg] > 0.9 > 0.7 > right[nm.Mace]


def test_the_search_keeps_its_best_trial_and_resumes_exactly(brief, tmp_path, monkeypatch):
    settings, result = replace(brief, learning_rate=None, trials=3), nm.fit(nm.Nutmeg(), KNOWN)
    whole = train(result, FRAME, settings)
    rates, scores = pd.DataFrame(whole.metrics["trials"]).to_numpy().T
    assert len(set(rates)) == 3 and 1e-5 <= min(rates) < max(rates) <= 2e-3
    assert whole.metrics["learning_rate"] == rates[scores.argmin()]
    assert whole.metrics["validation"][1]["jsd"] == pytest.approx(scores.min(), abs=1e-4)

    write, calls = transformers.TrainerState.save_to_json, []

    def dying(state, path):
        calls.append(path)
        if len(calls) == 4:  # halfway through the second trial's last checkpoint
            raise KeyboardInterrupt
        write(state, path)

    monkeypatch.setattr(transformers.TrainerState, "save_to_json", dying)
    with pytest.raises(KeyboardInterrupt):
        train(result, FRAME, settings, tmp_path)
    resumed = train(result, FRAME, settings, tmp_path)
    assert len(calls) == 4 + 1 + 2
    assert resumed.metrics["trials"] == whole.metrics["trials"]
    pd.testing.assert_frame_equal(resumed.predictions, whole.predictions)


def test_accumulation_equals_one_large_batch(brief):
    result = nm.fit(nm.Nutmeg(), KNOWN)
    small, large = (
        train(result, FRAME, replace(brief, batch_size=42, micro_batch_size=n, calibrate=False))
        for n in (7, 42)
    )
    np.testing.assert_allclose(small.predictions["p_1"], large.predictions["p_1"], atol=1e-4)


def test_only_the_top_layers_move(brief):
    tuned = train(
        None, FRAME, replace(brief, top_layers=1)
    ).classifier._encoder.network.state_dict()
    before = transformers.AutoModel.from_pretrained(brief.encoder).state_dict()
    moved = {name.split(".")[1] for name in before if not torch.equal(before[name], tuned[name])}
    assert moved == {"1", "weight"}  # the last layer, and the norm after it


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_fine_tunes_by_default_and_its_model_opens_on_the_cpu(brief, tmp_path):
    trained = train(None, FRAME, replace(brief, regime="auto", device="cuda"))
    assert trained.metrics["regime"] == "finetune"
    trained.classifier.save(tmp_path / "model")
    cpu = Classifier.load(tmp_path / "model").predict(TEXTS)
    np.testing.assert_allclose(cpu["p_1"], trained.classifier.predict(TEXTS)["p_1"], atol=1e-3)

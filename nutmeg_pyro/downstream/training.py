"""From aggregated labels to a scored classifier, in either regime."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from nutmeg_pyro.data.annotations import encode
from nutmeg_pyro.data.splits import TEST, TRAIN, VALIDATION, with_splits
from nutmeg_pyro.downstream import evaluation
from nutmeg_pyro.downstream.classifier import Classifier
from nutmeg_pyro.downstream.encoder import Encoder
from nutmeg_pyro.downstream.examples import Corpus, build_examples
from nutmeg_pyro.downstream.frozen import fit_heads
from nutmeg_pyro.downstream.settings import Settings
from nutmeg_pyro.errors import DataError, examples
from nutmeg_pyro.results.result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Trained:
    classifier: Classifier
    #: A row per validation or test item and subpopulation.
    predictions: pd.DataFrame
    #: The regime, what was chosen on validation, and each held-out split's JSD.
    metrics: dict[str, Any]


def train(
    result: Result | None,
    frame: pd.DataFrame,
    settings: Settings | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
) -> Trained:
    """Train a classifier on the labels in `result`, or without one on each annotator's answers.

    Args:
        result: Fitted without the test items.
        frame: The annotations, with `text` and optionally `split`. Without splits, the items that
            `result` has not seen are the test set.
        checkpoints: A folder from which fine-tuning can resume.

    >>> result = nm.fit(nm.Nutmeg(), frame[frame["split"] != "test"])
    >>> train(result, frame).classifier.predict(["A new text"])
    """
    settings = settings or Settings()
    data = encode(frame)
    kept = frame if data.kept is None else frame.iloc[data.kept]
    frame = data.to_frame().assign(**{k: kept[k].array for k in ("text", "split") if k in kept})
    seen = None if result is None else frame["item"].isin(result.labels["item"])
    if seen is not None and "split" not in frame:
        frame["split"] = np.where(seen, TRAIN, TEST)
    frame = with_splits(frame, settings.seed)
    if seen is not None and len(leaked := frame["item"][seen & (frame["split"] == TEST)].unique()):
        raise DataError(
            f"The result was fitted on test items ({examples(leaked, 3)}); fit it without them."
        )
    corpus = Corpus.of(frame, data.labels)
    encoder = Encoder.load(settings.encoder, settings.max_tokens, settings.device)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(checkpoints or scratch)
        classifier, predicted, choices = fit_classifier(encoder, corpus, result, settings, folder)

    held = corpus.rows(VALIDATION, TEST)
    table = classifier.table(corpus.items[held].rename("item"), predicted)
    table.insert(1, "split", corpus.split[held].repeat(len(corpus.subpopulations)))
    scores = {}
    for name in (VALIDATION, TEST):
        if (rows := corpus.split[held] == name).any():
            cells = {
                "constant": constant_divergences(corpus, name),
                "model": evaluation.divergences(predicted[rows], corpus.votes[held[rows]]),
            }
            scores[name] = evaluation.bootstrap(cells, "constant", settings.seed).to_dict("records")
    return Trained(classifier, table, choices | scores)


def fit_classifier(
    encoder: Encoder, corpus: Corpus, result: Result | None, settings: Settings, checkpoints: Path
) -> tuple[Classifier, Tensor, dict[str, Any]]:
    """The classifier, its probabilities for the held-out items, and what validation chose."""
    taught = build_examples(corpus, result, settings)
    held = corpus.rows(VALIDATION, TEST)
    validating = corpus.split[held] == VALIDATION
    votes = corpus.votes[held[validating]]
    choices: dict[str, Any]
    if settings.frozen:
        everything = encoder.cached(corpus.texts.tolist(), settings.cache_dir)
        training, vectors = everything[corpus.rows(TRAIN)], everything[held]
        heads, choices = fit_heads(training, taught, vectors[validating], votes, settings.calibrate)
    else:
        from nutmeg_pyro.downstream.finetuning import finetune  # Trainer is slow to import

        with torch.random.fork_rng():
            encoder, heads, choices = finetune(encoder, corpus, taught, settings, checkpoints)
        vectors = encoder(corpus.texts[held].tolist())
    choices["uncalibrated_validation_jsd"] = evaluation.validation_jsd(
        logits := heads.logits(vectors[validating]), heads.mixture, votes, calibrate=False
    )
    if settings.calibrate:
        scale, offset = evaluation.calibration(logits, heads.mixture, votes)
        heads = heads._replace(weight=heads.weight * scale, bias=heads.bias * scale + offset)
    choices |= {"regime": "frozen" if settings.frozen else "finetune", "heads": taught.layout}
    return Classifier(encoder, heads, corpus.subpopulations, corpus.labels), heads(vectors), choices


def constant_divergences(corpus: Corpus, split: str) -> Tensor:
    """The scores on `split` of the constant that is best on the training and validation votes."""
    constant = evaluation.best_constant(corpus.votes[corpus.rows(TRAIN, VALIDATION)])
    return evaluation.divergences(constant, corpus.votes[corpus.rows(split)])

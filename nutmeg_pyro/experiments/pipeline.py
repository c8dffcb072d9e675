"""The main job: data, then an aggregator, then optionally a trainer."""

from pathlib import Path
from typing import Any

import pandas as pd
from omegaconf import DictConfig

from nutmeg_pyro.analysis.permutation import PermutationTest, permutation_test
from nutmeg_pyro.analysis.recovery import recovery
from nutmeg_pyro.data.annotations import INFERRED, MISSING, named_inferred
from nutmeg_pyro.data.reading.gold_file import read_gold
from nutmeg_pyro.data.splits import TEST, with_splits
from nutmeg_pyro.data.synthetic import Simulation
from nutmeg_pyro.errors import doubts, muted
from nutmeg_pyro.experiments import building, outputs
from nutmeg_pyro.experiments.study import Study, additions
from nutmeg_pyro.fitting import fit
from nutmeg_pyro.models import Mace, MajorityVote
from nutmeg_pyro.report.evidence import Evidence
from nutmeg_pyro.report.findings import Findings
from nutmeg_pyro.report.page import write_page
from nutmeg_pyro.results.result import Result
from nutmeg_pyro.results.storage import TABLES, write_result


@muted(doubts)  # the findings give them
def run(
    cfg: DictConfig, folder: Path, everything: pd.DataFrame, simulation: Simulation | None
) -> None:
    model, data = building.build_model(building.plain(cfg.aggregator)), building.plain(cfg.data)
    trains, study = "trainer" in cfg, Study.of(cfg)
    if trains:
        from nutmeg_pyro.experiments import training  # brings in transformers

        settings = training.settings(cfg, folder)
    frame = everything
    if trains:
        everything = with_splits(everything, settings.seed)
        frame = everything[everything["split"] != TEST]
        print(f"{len(everything) - len(frame):,} annotations of test items are held out.")
    recorded, found = frame, study.infer(frame)
    if found:  # the generator's truth is of other groups
        frame, everything, simulation = found.assign(frame), found.assign(everything), None
    gold = None
    if cfg.gold is not None:
        gold = read_gold(building.plain(cfg.gold), everything, data.get("encoding", "utf-8"))
        gold = gold[~gold["item"].isin(everything["item"].drop(frame.index))]
    options = building.fit_options(cfg) | {"seed": cfg.seed}
    result = fit(model, frame, gold=gold, start=study.earlier, **options)

    test = tested(frame, cfg.seed)
    progress = study.progress(result, recorded, found)
    evidence = Evidence(result, frame, test, progress)
    findings = Findings(evidence)
    metrics: dict[str, Any] = result.summary | {
        "permutation_test": test and vars(test) | {"verdict": test.verdict},
        "coverage": evidence.groups,
        "agreement": evidence.agreement,
        "leans": evidence.named_leans,
        "divisiveness": result.divisiveness,
    }
    if simulation is not None:
        metrics["recovery"] = _beside_baselines(result, simulation, frame, cfg)
    if trains:
        trained = training.train_on(result, everything, settings, folder, simulation)
        metrics["trainer"] = trained.metrics

    tables = {name: getattr(result, name) for name in TABLES}
    for name, (table, figures) in additions(progress).items():
        tables[name], metrics[name] = table, figures
    if trains:
        tables["predictions"] = trained.predictions
    with outputs.publishing(cfg, folder, tables, metrics, everything) as stage:
        write_result(result, stage)
        write_page(findings, stage / "report.html")
        if trains:
            training.write_model(trained, stage)
    if trains:
        training.discard_checkpoints(folder)

    print("", *findings.lines(), sep="\n")
    if simulation is not None:
        _show_accuracy(metrics["recovery"])
    if trains:
        training.show(trained)


def tested(frame: pd.DataFrame, seed: int) -> PermutationTest | None:
    """The permutation test, if there are recorded subpopulations to compare."""
    rows = frame[~frame[INFERRED]] if INFERRED in frame else frame
    groups = set(rows["subpopulation"].dropna().unique()) if "subpopulation" in rows else set()
    recorded = [name for name in groups - {MISSING} if not named_inferred(name)]
    return permutation_test(frame, seed=seed) if len(recorded) > 1 else None


def _beside_baselines(
    result: Result, simulation: Simulation, frame: pd.DataFrame, cfg: DictConfig
) -> pd.DataFrame:
    results = {result.summary["model"]: result}
    for baseline in (MajorityVote(), Mace()):
        if (name := type(baseline).__name__) not in results:
            results[name] = fit(
                baseline, frame, seed=cfg.seed, device=cfg.device, impute=cfg.impute
            )
    return pd.concat(recovery(r, simulation).assign(model=name) for name, r in results.items())


def _show_accuracy(scores: pd.DataFrame) -> None:
    accuracy = scores.pivot(index="subpopulation", columns="model", values="accuracy")
    in_order = accuracy[scores["model"].unique()].reset_index()
    outputs.show("Accuracy against the generator's truth", in_order)

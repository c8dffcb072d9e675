"""What a program can rely on, as JSON. Run from a release's own tree, this records that release."""

import inspect
import json
import sys
from pathlib import Path

import pandas as pd
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import nutmeg_pyro as nm

CONF = Path(nm.__file__).parents[1] / "conf"
TABLES = ("labels", "annotators", "annotations", "divisiveness")
EXACT = ("Nutmeg", "CoupledNutmeg", "Mace", "DawidSkene", "Lfc", "Bcc", "MajorityVote")


def parameters(function):
    """Names, with the position of each that can be given by position."""
    found = inspect.signature(function).parameters.values()
    return [p.name if p.kind == p.KEYWORD_ONLY else f"{n}:{p.name}" for n, p in enumerate(found)]


def calls():
    found = {}
    for name in nm.__all__:
        value = getattr(nm, name)
        found[name] = [member for member in dir(value) if not member.startswith("_")]
        # Only the package makes these two.
        if name not in ("Block", "Result", "DataError", "ConvergenceWarning") and callable(value):
            found[name] += parameters(value)
    return found


def keys(node, prefix=""):
    for name, value in node.items():
        yield prefix + name
        if isinstance(value, dict):
            yield from keys(value, f"{prefix}{name}.")


def config_keys():
    found = {}
    with initialize_config_dir(str(CONF), version_base=None):
        for path in sorted(CONF.glob("*/*.yaml")):
            group = path.parent.name
            key = {"experiment": "+experiment", "prior": "prior@aggregator.spam_prior"}
            choice = f"{key.get(group, group)}={path.stem}"
            # The changelog's step for a command that relied on Nutmeg being the default.
            step = ["aggregator=nutmeg"] * (group != "aggregator" and path.stem != "analyze")
            found[choice] = sorted(keys(OmegaConf.to_container(compose("config", [*step, choice]))))
    return found


def study():
    rows = [(i, j, "ab"[j % 2], (i + (i * j % 7 == 3)) % 3) for i in range(12) for j in range(6)]
    return pd.DataFrame(rows, columns=["item", "annotator", "subpopulation", "label"])


def models():
    found = {name: getattr(nm, name)() for name in (*EXACT, "GradedNutmeg")}
    if hasattr(nm, "HierarchicalNutmeg"):
        found |= {scale: nm.HierarchicalNutmeg(scale) for scale in ("ordered", "unordered")}
    return found


def fits():
    names, numbers = {}, {}
    for model, instance in models().items():
        result = nm.fit(instance, study(), progress=False, max_steps=None if model in EXACT else 3)
        tables = {name: getattr(result, name) for name in TABLES} | dict(result.latents)
        names[model] = [f"{name}.{column}" for name in tables for column in tables[name]]
        names[model] += [f"summary.{key}" for key in result.summary]
        if model in EXACT:
            values = [*result.labels["p_1"], *result.annotators["competence"].fillna(-1)]
            numbers[model] = [round(value, 6) for value in (*values, *result.divisiveness["rate"])]
    return names, numbers


def record():
    names, numbers = fits()
    return {"calls": calls(), "config": config_keys(), "columns": names, "numbers": numbers}


if __name__ == "__main__":
    json.dump(record(), sys.stdout)

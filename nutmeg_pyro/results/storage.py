"""`Result.save` and `nm.load`. docs/outputs.md describes the format."""

import hashlib
import json
import os
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import load as load_arrays
from safetensors.numpy import save

from nutmeg_pyro import files, models
from nutmeg_pyro.data.annotations import Annotations
from nutmeg_pyro.errors import DataError
from nutmeg_pyro.inference import Beliefs
from nutmeg_pyro.results.latents import Latents
from nutmeg_pyro.results.parquet import read_table, write_table
from nutmeg_pyro.results.result import Result
from nutmeg_pyro.results.state import FittedState

FORMAT_VERSION = 3
MANIFEST = "result.json"
STATE = "state/fit.safetensors"
TABLES = ("labels", "annotators", "annotations", "divisiveness")
NAMES = ("items", "annotators", "subpopulations", "labels")
CODES = ("item", "annotator", "label", "membership")
FEATURES = ("item_features", "annotator_features", "annotation_features")


def save_result(result: Result, folder: str | os.PathLike[str]) -> None:
    with files.staged(Path(folder)) as stage:
        write_result(result, stage)


def write_result(result: Result, folder: Path) -> None:
    state, data, beliefs = result.state, result.state.data, result.state.beliefs or Beliefs()
    (folder / "state").mkdir()
    kinds = {}

    def put(name: str, table: pd.DataFrame) -> None:
        kinds[name] = write_table(table, folder / name)

    for name in TABLES:
        put(f"{name}.parquet", getattr(result, name))
    for name in NAMES:
        names = getattr(data, name)
        put(f"state/{name}.parquet", pd.Series(names, dtype=names.dtype).to_frame("name"))
    for n, name in enumerate(result.latents):
        put(f"state/latent_{n}.parquet", result.latents[name])
    arrays = {name: getattr(data, name) for name in CODES} | {"truth": state.truth}
    optional = {"gold": state.gold, "inferred": data.inferred, "time": data.time}
    arrays |= {name: own for name, own in optional.items() if own is not None}
    for kind in FEATURES:
        columns = getattr(data, kind).items()
        arrays |= {f"{kind}.{name}": own for name, own in columns if not isinstance(own, str)}
    for name, tensor in (beliefs.concentrations | beliefs.draws).items():
        arrays[f"belief.{name}"] = tensor.numpy(force=True)
    if beliefs.profiles is not None:
        arrays["profiles"] = beliefs.profiles.numpy(force=True)
    (folder / STATE).write_bytes(save({k: np.array(v, order="C") for k, v in arrays.items()}))

    model: Any = state.model
    shipped = type(model) is getattr(models, type(model).__name__, None)
    options = {name: getattr(model, name) for name in getattr(model, "saved_options", ())}
    manifest = {
        "format_version": FORMAT_VERSION,
        "summary": result.summary,
        "elbo": result.elbo,
        "model": type(model).__name__ if shipped else None,
        "options": options,
        "conjugate": {"binary": beliefs.binary, "modes": sorted(beliefs.modes)},
        "ordered": data.ordered,
        "latents": list(result.latents),
        "object_columns": kinds,
        "sha256": {name: files.digest(folder / name) for name in [*kinds, STATE]},
    }
    files.write_json(manifest, folder / MANIFEST)


def load(folder: str | os.PathLike[str], model: models.Model | None = None) -> Result:
    """Open a saved result, on the CPU.

    Args:
        model: Needed only to `predict` with a model of your own, whose code is not saved.
    """
    folder = Path(folder).expanduser()
    try:
        manifest, contents = files.read_whole(folder, partial(_fetch, folder))
        return _read(folder, _upgraded(manifest), contents, model)
    except DataError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise _damaged(folder, f"{type(error).__name__}: {error}") from error


def _fetch(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest and its files, unparsed, so that this fits between two saves."""
    if not files.current(folder, MANIFEST).is_file():
        raise DataError(f"{folder} has no {MANIFEST}; give a folder written by a run or by save.")
    manifest = json.loads(files.current(folder, MANIFEST).read_bytes())
    if manifest["format_version"] > FORMAT_VERSION:
        raise DataError(
            f"{folder} has format version {manifest['format_version']}, and this release reads "
            f"up to {FORMAT_VERSION}. Upgrade nutmeg_pyro to open this newer result."
        )
    return manifest, {name: files.current(folder, name).read_bytes() for name in manifest["sha256"]}


def _read(folder: Path, manifest: dict[str, Any], contents: dict[str, bytes], model: Any) -> Result:
    def checked(name: str) -> bytes:
        if hashlib.sha256(contents[name]).hexdigest() != manifest["sha256"][name]:
            raise _damaged(folder, f"{name} has changed since it was saved")
        return contents[name]

    def get(name: str) -> pd.DataFrame:
        return read_table(BytesIO(checked(name)), manifest["object_columns"][name])

    arrays, summary = load_arrays(checked(STATE)), manifest["summary"]
    names = (get(f"state/{name}.parquet")["name"] for name in NAMES)
    indexes = [
        pd.Index(values, dtype=values.dtype, tupleize_cols=False).rename(None) for values in names
    ]
    fields: dict[str, Any] = {name: arrays[name] for name in CODES}
    fields |= zip(NAMES, indexes, strict=True)
    fields |= {kind: _named(arrays, kind) for kind in FEATURES}
    fields |= {name: arrays.get(name) for name in ("inferred", "time")}
    data = Annotations(**fields, ordered=manifest["ordered"])
    beliefs = None if summary["inference"] == "votes" else _beliefs(manifest, arrays)
    if model is None and manifest["model"]:
        model = getattr(models, manifest["model"])()
    elif model is not None and type(model).__name__ != summary["model"]:
        raise DataError(f"{folder} was fitted by {summary['model']}; pass that as model.")
    model = model and model.with_options(manifest["options"])
    latents = {
        name: partial(pd.DataFrame.copy, get(f"state/latent_{n}.parquet"))
        for n, name in enumerate(manifest["latents"])
    }
    cpu = torch.device("cpu")
    return Result(
        {name: get(f"{name}.parquet") for name in TABLES},
        FittedState(
            model, data, arrays["truth"], arrays.get("gold"), beliefs, summary["seed"], cpu
        ),
        summary,
        Latents(latents),
        tuple(manifest["elbo"]),
    )


def _upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["format_version"] == 1:
        return _from_format_1(manifest)
    if manifest["format_version"] == 2 and "scale" in manifest["options"]:
        # HierarchicalNutmeg's posterior is over the severities of that time.
        return manifest | {"options": manifest["options"] | {"format_2": True}}
    return manifest


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Every site was conjugate or none was, and only our models kept options."""
    model = manifest["model"] or {"name": None, "options": {}}
    conjugate = manifest["conjugate"] or {"binary": {}, "point": False}
    modes = list(conjugate["binary"]) if conjugate["point"] else []
    return manifest | {
        "model": model["name"],
        "options": model["options"],
        "conjugate": {"binary": conjugate["binary"], "modes": modes},
    }


def _named(arrays: dict[str, np.ndarray], kind: str) -> dict[str, np.ndarray]:
    own = (name for name in arrays if name.startswith(f"{kind}."))
    return {name.removeprefix(f"{kind}."): arrays[name] for name in own}


def _beliefs(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> Beliefs:
    binary, modes = manifest["conjugate"]["binary"], manifest["conjugate"]["modes"]
    draws = {name: torch.tensor(array) for name, array in _named(arrays, "belief").items()}
    profiles = torch.tensor(arrays["profiles"]) if "profiles" in arrays else None
    return Beliefs({name: draws.pop(name) for name in binary}, binary, set(modes), draws, profiles)


def _damaged(folder: Path, cause: str) -> DataError:
    return DataError(f"The result in {folder} is damaged ({cause}). Restore it, or fit again.")

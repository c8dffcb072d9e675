"""One Hydra job: pick its folder and its experiment, and keep its messages plain."""

import importlib
import logging
import sys
import warnings
from datetime import datetime
from itertools import count
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nutmeg_pyro.errors import DataError, require_choice
from nutmeg_pyro.inference.runtime import resolve_device

#: Each experiment's module is imported when it runs, since some are slow to import.
EXPERIMENTS = {
    "synthetic": "pipeline",
    "recovery": "recovery",
    "subpopulation_size": "subpopulation_size",
    "compare": "comparison",
    "downstream": "downstream",
    "predict": "prediction",
}


def run_job(cfg: DictConfig) -> None:
    log, handler = logging.getLogger("nutmeg_pyro"), logging.StreamHandler(sys.stdout)
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        _run(cfg)
    except (DataError, OmegaConfBaseException, OSError) as error:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            raise  # the sweep's other jobs go on
        sys.exit(one_line(error))
    finally:
        log.handlers, log.propagate = [], True


def one_line(error: BaseException) -> str:
    message = " ".join(str(error).split()).partition(" Config search path:")[0]
    if isinstance(error, OSError) and error.strerror:
        message += ". Check the path, its permissions and the free disk space."
    return f"Error: {message}"


def _run(cfg: DictConfig) -> None:
    if "data" not in cfg:
        raise DataError("No data were chosen. Add data=file or +experiment=synthetic; see --help.")
    if unset := sorted(OmegaConf.missing_keys(cfg)):
        raise DataError(f"{unset[0]} is not set; add {unset[0]}=VALUE to the command.")
    resolve_device(cfg.device)
    name = cfg.experiment.name if "experiment" in cfg else "synthetic"
    require_choice("experiment.name", name, EXPERIMENTS)
    module = importlib.import_module(f"nutmeg_pyro.experiments.{EXPERIMENTS[name]}")
    folder = _folder(cfg)
    if folder.is_file():
        raise DataError(f"output_dir is {str(folder)!r}, which is a file; give a folder.")
    module.run(cfg, folder)
    print(f"\nResults are in {folder}")


def _folder(cfg: DictConfig) -> Path:
    hydra = HydraConfig.get()
    sweeping = hydra.mode == RunMode.MULTIRUN
    if cfg.output_dir is not None:
        return Path(str(cfg.output_dir)).expanduser() / (str(hydra.job.num) if sweeping else "")
    if sweeping or hydra.run.dir != ".":
        return Path(hydra.runtime.output_dir)
    stem = datetime.now().strftime("outputs/%Y-%m-%d/%H-%M-%S")
    return next(path for n in count() if not (path := Path(f"{stem}-{n}" if n else stem)).exists())

"""Released import paths whose code has moved. Importing one finds its names in their new homes."""

import sys
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

#: Each old module, and the modules that took over its names.
MOVED = {
    "data.reading.advice": "data.reading.feedback.advice",
    "data.reading.choices": "data.reading.layouts.choices",
    "data.reading.covariates": "data.reading.coding.covariates",
    "data.reading.gathering": "data.reading.layouts.gathering",
    "data.reading.grids": "data.reading.sources.grids",
    "data.reading.joins": "data.reading.coding.joins",
    "data.reading.label_studio": "data.reading.sources.label_studio",
    "data.reading.labels": "data.reading.coding.labels",
    "data.reading.matrices": "data.reading.layouts.matrices",
    "data.reading.platforms": "data.reading.layouts.platforms",
    "data.reading.records": "data.reading.sources.records",
    "data.reading.subpopulations": "data.reading.coding.subpopulations",
    "data.reading.workbooks": "data.reading.sources.workbooks",
    "inference.answers": "inference.posterior.answers",
    "inference.beliefs": "inference.posterior.beliefs",
    "inference.block": "language.block",
    "inference.competence": "results.competence",
    "inference.conjugacy": "inference.factors.plan inference.program.conjugacy",
    "inference.derived": "results.summaries",
    "inference.distributions": "language.distributions",
    "inference.earlier": "inference.posterior.earlier",
    "inference.layout": "inference.likelihood.blocks language.block",
    "inference.loop": "inference.fit.loop",
    "inference.messages": "inference.likelihood.messages",
    "inference.problem": "inference.likelihood.problem",
    "inference.rates": "results.rates",
    "inference.search": "inference.fit.search",
    "inference.start": "inference.fit.starts",
    "inference.structure": "inference.program.sites inference.program.discovery",
    "inference.tables": "language.tables",
    "inference.values": "inference.program.execution",
}
RENAMED = {"Structure": "Program", "starting_tilt": "first_guess", "resumed_tilt": "resumed_guess"}


def find(homes: str, name: str) -> Any:
    modules = [vars(import_module(f"nutmeg_pyro.{home}")) for home in homes.split()]
    if name == "__all__":
        return [own for module in modules for own in module if not own.startswith("_")]
    for module in modules:
        if RENAMED.get(name, name) in module:
            return module[RENAMED.get(name, name)]
    raise AttributeError(f"{name} is not in nutmeg_pyro.{homes.split()[0]}.")


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, own = name.partition(".")
        return ModuleSpec(name, self) if package == "nutmeg_pyro" and own in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(find, MOVED[module.__name__.partition(".")[2]])


sys.meta_path.append(_Finder())

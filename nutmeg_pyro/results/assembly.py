"""Put a fit's arrays together as a `Result`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nutmeg_pyro.data.annotations import Annotations
from nutmeg_pyro.inference import Summary
from nutmeg_pyro.results import tables
from nutmeg_pyro.results.conduct.record import Conduct
from nutmeg_pyro.results.divisiveness import Truths, divisiveness_table
from nutmeg_pyro.results.findings import Findings
from nutmeg_pyro.results.result import Result
from nutmeg_pyro.results.state import FittedState
from nutmeg_pyro.results.verdicts import judge


def assemble(
    state: FittedState,
    found: Findings,
    summary: dict[str, Any],
    impute: bool,
    refit: Callable[[Annotations], Truths],
    conduct: Conduct | None = None,
) -> Result:
    data, truth = state.data, state.truth
    assert state.model is not None
    nothing = Summary.of_point(np.full(len(data.annotators), np.nan))
    traits = {"competence": nothing, **found.traits}
    judgement = judge(
        data,
        truth,
        traits["competence"],
        by_chance=0 if found.p_spam is not None else 1 / len(data.labels),
        isolated_cells=found.isolated_cells,
        gold=state.gold,
        model=summary["model"],
        remedy=state.model.remedy,
        conduct=conduct,
    )
    bounds = tables.vote_ranges(data, found.p_spam) if state.model.gives_median_ratings else None
    built: dict[str, pd.DataFrame | Callable[[], pd.DataFrame]] = {
        "labels": tables.labels_table(data, truth, found.share, state.gold, impute, bounds),
        "annotators": tables.annotators_table(data, traits, judgement.verdicts),
        "annotations": partial(tables.annotations_table, data, found.p_spam),
        # This one fits again, on meaningless groups, so it waits until it is asked for.
        "divisiveness": partial(divisiveness_table, state, impute, refit),
    }
    return Result(
        built, state, summary | {"cautions": judgement.cautions}, found.latents, found.elbo
    )

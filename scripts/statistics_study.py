"""Measure the error rates and power of the statistics. docs/statistics.md has the figures."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from permutation_study import MESSY, Design

from nutmeg_pyro.analysis.effects import CARE, effects

ATTRIBUTES = ["subpopulation", "companion", "age", "town"]
STUDY = Design(sizes=(80, 40), items=600, leanings=0.5, workloads=0.5)
HARD = replace(MESSY, sizes=(80, 40), items=600)
EFFECTS = {
    "No effect": STUDY,
    "No effect, messy, quota": replace(HARD, quota=(3, 2)),
    "No effect, messy, hidden camps": replace(HARD, tastes=4),
    "No effect, messy, batches, 4 classes": replace(HARD, batch=20, labels=4, ordered=False),
    "No effect, messy, 20 annotators": replace(HARD, sizes=(14, 6)),
    "Lean of 0.8": replace(STUDY, shift=0.8),
    "Lean of 0.8, quota of 4 + 1": replace(STUDY, shift=0.8, quota=(4, 1)),
    "Lean of 0.8, quota of 1 + 1, 5 ratings": replace(STUDY, shift=0.8, quota=(1, 1), labels=5),
    "Lean of 1.8, messy, quota of 3 + 2": replace(HARD, shift=1.8, quota=(3, 2)),
    "Opposed on 30%": replace(STUDY, opposed=0.3),
    "Opposed on 30%, quota of 3 + 2": replace(STUDY, opposed=0.3, quota=(3, 2)),
    "Opposed on 30%, quota of 4 + 1": replace(STUDY, opposed=0.3, quota=(4, 1)),
    "Opposed on 30%, 4 classes": replace(STUDY, opposed=0.3, labels=4, ordered=False),
    "Only careless": replace(STUDY, slips=0.4),
    "Only careless, quota of 3 + 2": replace(STUDY, slips=0.4, quota=(3, 2)),
    "Only careless, one label rare": replace(STUDY, slips=0.4, base=-2),
}


def with_attributes(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Add attributes of no effect. Two go with the subpopulation, and two have blanks."""
    rng = np.random.default_rng([seed, 1])
    group = frame.groupby("annotator")["subpopulation"].first()
    people = pd.DataFrame(
        {
            "companion": np.where(rng.random(len(group)) < 0.8, group, 1 - group),
            "age": (rng.normal(40, 10, len(group)) + 10 * group).round(),
            "town": [f"town {n}" for n in rng.zipf(1.5, len(group))],
        },
        group.index,
    )
    people[["age", "town"]] = people[["age", "town"]].mask(rng.random((len(group), 2)) < 0.05)
    return frame.join(people, on="annotator")


def effects_found(design: Design, seeds: range) -> pd.Series:
    """The share of studies with each outcome, at the 5% level."""
    rows = []
    for seed in seeds:
        found = effects(with_attributes(design.draw(seed), seed), ATTRIBUTES)
        first, passed = found.tests.iloc[0], found.tests["p_value"] <= 0.05
        real = bool(design.shift or design.opposed or (design.slips and design.base))
        rows.append(
            {
                "Found": passed[0],
                "Any false": passed[int(real) :].any(),
                "Item by item": first["p_items"] <= 0.05,
                "Only care": first["finding"] == CARE,
                "Interaction": (found.interactions["p_value"] <= 0.05).any(),
            }
        )
    return pd.DataFrame(rows).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    options = parser.parse_args()
    table = {
        name: effects_found(design, range(options.studies)) for name, design in EFFECTS.items()
    }
    print(pd.DataFrame(table).T.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()

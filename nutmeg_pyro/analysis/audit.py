"""`nm.audit_judges`: whether a judge can replace a person, and whose side it is on."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from nutmeg_pyro.analysis.evaluation import Evaluation
from nutmeg_pyro.analysis.replacement import LEAST_ITEMS, alt_test
from nutmeg_pyro.analysis.sampling import Interval, Sampling, Terms, minus, total
from nutmeg_pyro.analysis.yardstick import LEAST_PAIRED, Judge, Yardstick, error_covariance
from nutmeg_pyro.data.annotations import ALL
from nutmeg_pyro.data.judges import Judges
from nutmeg_pyro.errors import (
    DataError,
    counted,
    examples,
    require_choice,
    require_level,
    require_share,
)

LEAST_PEOPLE = 3  # that the alt-test's authors ask for
SHARE = (0, 1)
SLIGHT = 0.02  # a bias too small to mention


@dataclass(frozen=True, eq=False)
class JudgeAudit:
    """What `audit_judges` found. In a `subpopulation` column, "all" stands for all people."""

    #: `judge, winning_rate, advantage, passes, people_tested, answered`. With nobody to test,
    #: `passes` is NA. `answered` is the share of people's items that the judge answered.
    replacement: pd.DataFrame
    #: The same with each `subpopulation` as the yardstick; empty if there are none.
    replacement_by_subpopulation: pd.DataFrame
    #: `judge, subpopulation, agreement, low, high`: how often it gives a member's label.
    #: `people_agreement` is how often another member does. For ratings, `distance` and
    #: `people_distance` are the mean absolute differences.
    agreement: pd.DataFrame
    #: `judge, subpopulation, alignment, rival, lead, low, high, clear`: the subpopulation that it
    #: follows best, allowing for each one's noise, and its lead over the closest rival.
    sides: pd.DataFrame
    #: `judge, subpopulation, label, judge_rate, people_rate, bias, low, high`; "mean" for ratings.
    bias: pd.DataFrame
    #: `judge, subpopulation, label, precision, recall`, each with `_low` and `_high`.
    precision: pd.DataFrame
    #: One row: `judges, independent_votes, error_correlation`.
    panel: pd.DataFrame
    warnings: list[str]
    spammers: list[Any]  # left out of the yardstick
    epsilon: float
    score: str
    level: float

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: x for name, x in found.items() if isinstance(x, pd.DataFrame) and len(x)}

    def summary(self) -> list[str]:
        """The findings, a sentence or two each."""
        found = [_verdict(self.replacement, "a person", self.epsilon)]
        for name, own in self.replacement_by_subpopulation.groupby("subpopulation", sort=False):
            found.append(_verdict(own, f"a member of {name}", self.epsilon))
        for row in self.sides.itertuples():
            unclear = f"is closer to {row.subpopulation} than to {row.rival}, but not beyond chance"
            side = f"sides with {row.subpopulation}" if row.clear else unclear
            found.append(f"{row.judge} {side}.")
        found += self._biases()
        size, worth = self.panel.iloc[0][["judges", "independent_votes"]]
        if size > 1 and np.isfinite(worth):
            found.append(f"The {size:.0f} judges are worth {worth:.1f} independent votes.")
        if spammers := len(self.spammers):
            found.append(f"The yardstick leaves out {counted(spammers, 'likely spammer')}.")
        return found

    def _biases(self) -> Iterator[str]:
        """Each judge's largest clear bias."""
        table = self.bias[self.bias["subpopulation"] == ALL]
        clear = table[(table["low"] * table["high"] > 0) & (table["bias"].abs() >= SLIGHT)]
        for judge, own in clear.groupby("judge", sort=False):
            size = own["bias"].abs() + 1e-9 * own["bias"]  # of two labels, the one given too often
            label, said, given = (
                own.at[size.idxmax(), x] for x in ("label", "judge_rate", "people_rate")
            )
            if self.score == "rmse":
                yield f"{judge} rates {said:.2f} on average, and people {given:.2f}."
            else:
                label = examples([label])
                yield f"{judge} says {label} {said:.0%} of the time, and people {given:.0%}."

    def __repr__(self) -> str:
        return "\n".join([*self.summary(), *self.warnings, f"Tables: {', '.join(self.tables)}."])


def audit_judges(
    frame: pd.DataFrame,
    judges: Judges = None,
    epsilon: float = 0.1,
    *,
    score: str | None = None,
    document: str | None = None,
    drop_spammers: Any = False,
    level: float = 0.9,
    duplicates: str = "error",
    subpopulation_conflicts: str = "error",
) -> JudgeAudit:
    """Measure each judge against people, on the items that both labelled.

    Replacement is the alt-test (Calderon, Reichart and Dror 2025). Intervals allow for which items
    were drawn, and for which people if they have subpopulations to stand for.

    Args:
        judges: IDs, a pattern such as "gpt-*", or a column's value such as {"kind": "model"}.
        epsilon: The handicap that a judge gets for being cheaper. The authors suggest 0.2 against
            experts, 0.15 against trained annotators and 0.1 against a crowd.
        score: "accuracy" for classes, "rmse" for ratings. By default, ratings are ordered labels
            of three values or more.
        document: The column that groups related items. By default "document", if there is one.
        drop_spammers: Spammers make any judge look good. True fits HierarchicalNutmeg to find
            them; or give a fitted `Result`.

    >>> nm.audit_judges(frame, {"kind": "model"}, epsilon=0.15).replacement
    """
    require_share("epsilon", epsilon)
    require_choice("score", score, [None, "accuracy", "rmse"])
    require_level("level", level)
    study = Evaluation.of(frame, judges, drop_spammers, duplicates, subpopulation_conflicts)
    data = study.data
    if not study.answers:
        raise DataError("No judge has answered. Name them with judges= (data.judges in a command).")
    if score == "rmse" and not data.ordered:
        raise DataError(
            f"The labels {examples(data.labels)} have no order, so score cannot be 'rmse'. Give "
            "their order with labels= in nm.read."
        )
    score = score or ("rmse" if data.ordered and len(data.labels) > 2 else "accuracy")
    panel = [Judge.of(study, name, score == "rmse") for name in study.answers]
    groups = np.flatnonzero(data.known_subpopulations & study.has_subpopulations).tolist()
    general = "both" if len(groups) else "items"
    audit = _Auditor(study, Sampling(study.documents(document), general, level), epsilon)
    overall = [(ALL, Yardstick.of(study, judge, None)) for judge in panel]
    apart = [(data.subpopulations[g], Yardstick.of(study, j, g)) for j in panel for g in groups]

    def table(method: Any, yardsticks: list[tuple[Any, Yardstick]]) -> pd.DataFrame:
        rows = [
            {"judge": yardstick.judge.name, "subpopulation": name, **row}
            for judge in panel
            for name, yardstick in yardsticks
            if yardstick.judge is judge
            for row in method(yardstick)
        ]
        return pd.DataFrame(rows)

    replacement = table(audit.replacement, overall + apart).astype({"passes": "boolean"})
    whole = np.arange(len(replacement)) % (1 + len(groups)) == 0
    found = JudgeAudit(
        replacement[whole].drop(columns="subpopulation").reset_index(drop=True),
        replacement[~whole].reset_index(drop=True),
        table(audit.agreement, overall + apart),
        audit.sides(apart),
        table(audit.bias, overall + apart),
        table(audit.precision, overall + apart),
        _panel([yardstick for _, yardstick in overall]),
        study.warnings,
        study.spammers.tolist(),
        epsilon,
        score,
        level,
    )
    _warn(study, panel, found)
    return found


@dataclass(frozen=True, eq=False)
class _Auditor:
    study: Evaluation
    drawn: Sampling
    epsilon: float

    def replacement(self, y: Yardstick) -> Iterator[dict[str, Any]]:
        judge = y.judge
        rate, advantage, tested = alt_test(
            y.item, y.person, y.label, judge.shares, *judge.losses(), self.epsilon
        )
        yield {
            "winning_rate": rate,
            "advantage": advantage,
            "passes": rate >= 0.5 if tested else None,
            "people_tested": tested,
            "answered": judge.shares.any(axis=1).mean(),
        }

    def agreement(self, y: Yardstick) -> Iterator[dict[str, Any]]:
        judge = y.judge
        found = self.drawn.interval(y.mean(y.judged(judge.match.astype(float))), 1, SHARE)
        row = _named("agreement", found)
        row["people_agreement"] = _value(y.mean(y.among_people(np.eye(judge.match.shape[1]))))
        if judge.rating is not None and judge.scale is not None:
            own, judged = (np.abs(x[:, None] - judge.scale) for x in (judge.scale, judge.rating))
            row["distance"] = _value(y.mean(y.judged(judged)))
            row["people_distance"] = _value(y.mean(y.among_people(own)))
        yield row | {"n_items": len(np.unique(y.item)), "n_people": len(np.unique(y.person))}

    def bias(self, y: Yardstick) -> Iterator[dict[str, Any]]:
        judge, labels = y.judge, self.study.data.labels
        values = list(zip(labels, judge.match.T.astype(float), np.eye(len(labels)), strict=True))
        if judge.rating is not None and judge.scale is not None:
            values = [("mean", judge.rating, judge.scale)]
        for label, said, given in values:
            gap = y.judged(np.subtract.outer(said, given))
            people = _value(y.mean(np.where(np.isnan(gap), np.nan, np.take(given, y.label))))
            steps = np.diff(np.unique(given))
            found = self.drawn.interval(y.mean(gap), steps.min() if len(steps) else 1)
            rates = {"label": label, "judge_rate": people + found.estimate, "people_rate": people}
            yield rates | _named("bias", found)

    def precision(self, y: Yardstick) -> Iterator[dict[str, Any]]:
        drawn = Sampling(self.drawn.document, "items", self.drawn.level)
        for n, label in enumerate(self.study.data.labels if len(y.item) else []):
            row = {"label": label}
            for name, terms in zip(("precision", "recall"), y.precision_and_recall(n), strict=True):
                row |= _named(name, drawn.interval(terms, 1, SHARE), f"{name}_")
            yield row

    def sides(self, apart: list[tuple[Any, Yardstick]]) -> pd.DataFrame:
        rows, uncorrected = [], set()
        for judge in self.study.answers:
            own = {n: y for n, y in apart if y.judge.name == judge}
            own = {n: y for n, y in own.items() if len(np.unique(y.item)) >= LEAST_PAIRED}
            paired = {n: y for n, y in own.items() if y.paired}
            corrected = len(paired) > 1
            found = {n: y.alignment(corrected) for n, y in (paired if corrected else own).items()}
            ranked = sorted((n for n in found if found[n][1]), key=lambda n: -found[n][0])
            if len(ranked) < 2:
                continue
            uncorrected |= {n for n in own if n not in paired}
            best, terms = found[ranked[0]]
            leads = []
            for rival in ranked[1:]:
                gap, lead = (
                    self.drawn.interval(minus(terms, found[rival][1])),
                    best - found[rival][0],
                )
                leads.append((rival, lead, *(np.array(gap[1:]) - gap.estimate + lead)))
            closest = min(leads, key=lambda row: np.nan_to_num(row[2], nan=-np.inf))
            rows.append((judge, ranked[0], best, *closest, closest[2] > 0))
        if uncorrected:
            self.study.warn(
                f"Few items have two labels from {examples(sorted(uncorrected, key=str))}, so "
                "their noise is unknown, and a judge may be closer to them than it seems."
            )
        columns = ["judge", "subpopulation", "alignment", "rival", "lead", "low", "high", "clear"]
        return pd.DataFrame(rows, columns=columns)


def _named(name: str, found: Interval, prefix: str = "") -> dict[str, Any]:
    return {name: found.estimate, f"{prefix}low": found.low, f"{prefix}high": found.high}


def _value(terms: Terms) -> float:
    return total(terms) if terms else np.nan


def _panel(yardsticks: list[Yardstick]) -> pd.DataFrame:
    """Kish's effective size: one judge's error variance over that of the panel's mean."""
    yardsticks = [y for y in yardsticks if len(y.item)]
    size, covariance, correlation = len(yardsticks), error_covariance(yardsticks), np.nan
    if size > 1 and covariance is not None and covariance.trace() > 0:
        correlation = np.clip((covariance.sum() / covariance.trace() - 1) / (size - 1), 0, 1)
    worth = size / (1 + (size - 1) * correlation) if size > 1 else 1.0
    return pd.DataFrame(
        [{"judges": size, "independent_votes": worth, "error_correlation": correlation}]
    )


def _warn(study: Evaluation, panel: list[Judge], found: JudgeAudit) -> None:
    table = found.replacement
    if (few := table["people_tested"].between(1, LEAST_PEOPLE - 1)).any():
        study.warn(
            f"The alt-test of {examples(table['judge'][few])} rests on fewer than {LEAST_PEOPLE} "
            f"people with {LEAST_ITEMS} shared items, which is too few to rely on."
        )
    apart = found.replacement_by_subpopulation
    lost = apart[
        apart["passes"].isin([False]) & apart["judge"].isin(table["judge"][table["passes"]])
    ]
    if len(lost):
        study.warn(
            f"{examples(lost['judge'].unique())} passed the alt-test against all people, but not "
            f"within {examples(lost['subpopulation'].unique())}. Groups that disagree with each "
            "other make a judge look better than it is for either."
        )
    if (absent := table["answered"] < 0.9).any():
        study.warn(
            f"{examples(table['judge'][absent])} answered as few as {table['answered'].min():.0%} "
            "of people's items, and are measured only on those. The rest may be the hard ones."
        )
    for judge in panel:
        alien = ~judge.match.any(axis=1) if judge.rating is None else np.isnan(judge.rating)
        if (share := judge.shares[:, alien].sum() / max(judge.shares.sum(), 1)) > 0.05:
            study.warn(
                f"{share:.0%} of {judge.name}'s answers are labels that no person gave "
                f"({examples(study.answers[judge.name].columns[alien])}), and count as wrong. If "
                "they stand for people's labels, use label_map; for scores, set score='rmse'."
            )


def _verdict(table: pd.DataFrame, whom: str, epsilon: float) -> str:
    tested = table.dropna(subset="passes").sort_values("advantage", ascending=False)
    if tested.empty:
        return (
            f"Whether a judge can replace {whom} cannot be tested: that needs people who share "
            f"{LEAST_ITEMS} items with the judge and with another of them."
        )
    names = {passes: ", ".join(map(str, own["judge"])) for passes, own in tested.groupby("passes")}
    test = f"(alt-test, ε = {epsilon:g})"
    if True not in names:
        return f"No judge is shown to be able to replace {whom} {test}."
    return f"Can replace {whom} {test}: {names[True]}." + (
        f" Not shown to: {names[False]}." if False in names else ""
    )

"""What the report's sections start from, and what each gives back."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from nutmeg_pyro.analysis.agreement import agreement_of
from nutmeg_pyro.analysis.leans import leans
from nutmeg_pyro.analysis.membership import Membership
from nutmeg_pyro.analysis.permutation import LEVEL, LITTLE_OVERLAP, PermutationTest
from nutmeg_pyro.data.notices import notices
from nutmeg_pyro.data.reading.gold_file import RECIPE
from nutmeg_pyro.results.cautions import DISOWNS
from nutmeg_pyro.results.result import Result
from nutmeg_pyro.results.verdicts import UNJUDGED, judge_saved

FEWEST_ANNOTATORS = 3
ENOUGH_ANNOTATORS = 10  # with fewer, a group needs this share of the largest one's annotations:
ENOUGH_SHARE = 0.1
MOST_COMPARED = 40
FEWEST_FOR_ALPHA = 20  # items that a subpopulation annotated twice
SURE = 0.8  # the confidence from which a label counts as settled

Tone = Literal["good", "care", "bad", "plain"]


@dataclass(frozen=True)
class Answer:
    """One of the reader's questions, answered in words. A terminal shows all but the details."""

    question: str
    headline: str
    tone: Tone = "plain"
    points: list[str] = field(default_factory=list)
    #: What was left out of this answer. The page has it beside the figures, not at the top.
    aside: str = ""
    #: For the section's template.
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Progress:
    """What a run on a study in progress adds to its result."""

    found: Membership | None = None
    #: For each recorded demographic, annotators by inferred subpopulation and by its values.
    alignments: list[pd.DataFrame] = field(default_factory=list)
    changes: pd.DataFrame | None = None
    wanted: pd.DataFrame | None = None


class Evidence:
    """A result with what is known about its data. Each part is worked out once, if asked for."""

    def __init__(
        self,
        result: Result,
        frame: pd.DataFrame | None,
        test: PermutationTest | None,
        progress: Progress | None = None,
    ) -> None:
        self.progress = progress or Progress()
        self.result, self.test = result, test
        self.frame = pd.DataFrame() if frame is None else frame
        self.state, self.data, self.summary = result.state, result.state.data, result.summary
        self.model: str = self.summary["model"]
        self.counts_votes = result.inference == "votes"
        self.notices = notices(self.data)
        self.one_label = np.count_nonzero(np.bincount(self.data.label)) == 1
        #: Saved in format 1, which has no verdicts and narrow intervals.
        self.dated = "cautions" not in self.summary
        self.has_spam = "p_spam" in result.annotations
        table = result.annotators
        #: The rows of `Result.annotators`, in the order of the encoded data.
        self.annotators = table.take(pd.Index(table["annotator"]).get_indexer(self.data.annotators))
        self.annotators.index = pd.RangeIndex(len(table))
        cautions: list[str] = self._judged_now() if self.dated else self.summary["cautions"]
        #: Those that disown the fit, and those that name a flaw in one that may still serve.
        self.cautions = [caution for caution in cautions if caution.startswith(DISOWNS)]
        self.flaws = [caution for caution in cautions if caution not in self.cautions]

    def _judged_now(self) -> list[str]:
        judgement = judge_saved(self.state, self.annotators, self.has_spam, self.model)
        self.annotators["verdict"] = judgement.verdicts
        return judgement.cautions

    @cached_property
    def doubted(self) -> np.ndarray:
        """The subpopulations that the cautions concern: those written off, or else all."""
        unjudged = self.data.membership[self.annotators["verdict"] == UNJUDGED]
        if len(self.cautions) == 1 and len(unjudged) and not self.state.pooled:
            return np.unique(unjudged)
        return np.arange(len(self.data.subpopulations) if self.cautions else 0)

    @property
    def in_doubt(self) -> bool:
        """Whether a caution touches the figures that are shown."""
        return bool(np.isin(self.shown, self.doubted).any())

    @property
    def differ(self) -> bool | None:
        """The test's outcome, or None if there is none or it could not have found a difference."""
        if (test := self.test) is None:
            return None
        if test.p_value <= LEVEL:
            return True
        return (
            None if test.smallest_p_value > LEVEL or test.shared_items < LITTLE_OVERLAP else False
        )

    @property
    def most_divided(self) -> bool:
        """Whether the real grouping beat all the others, yet those are too few to prove it."""
        if (test := self.test) is None:
            return False
        return test.permutations > 2 and LEVEL < test.p_value <= test.smallest_p_value

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The subpopulations, largest first and indexed by position, with who is `too_small`."""
        data, sizes = self.data, self.data.cell_sizes
        known = data.known_subpopulations
        people, annotations = np.bincount(data.membership), sizes.sum(axis=0)
        slight = annotations < ENOUGH_SHARE * annotations[known].max(initial=0)
        small = (people < FEWEST_ANNOTATORS) | ((people < ENOUGH_ANNOTATORS) & slight)
        table = pd.DataFrame(
            {
                "subpopulation": data.subpopulations,
                "annotators": people,
                "annotations": annotations,
                "items_annotated": (sizes > 0).mean(axis=0),
                "items_annotated_twice": (sizes > 1).mean(axis=0),
                "too_small": small & known & (known.sum() > 1),
            }
        )
        return table.sort_values("annotations", ascending=False, kind="stable")

    @property
    def grouped(self) -> bool:
        return bool(self.data.known_subpopulations.sum() > 1)

    @property
    def all_inferred(self) -> bool:
        """Whether the groups come from these labels, so that no test of them is valid."""
        inferred = self.data.inferred
        return inferred is not None and bool(
            inferred[self.data.known_subpopulations[self.data.membership]].all()
        )

    @cached_property
    def judged(self) -> np.ndarray:
        """The positions of the subpopulations that are large enough to judge, largest first."""
        order = self.groups.index[~self.groups["too_small"]].to_numpy()
        return order[self.data.known_subpopulations[order]]

    @property
    def compared(self) -> np.ndarray:
        return self.judged[:MOST_COMPARED]

    @property
    def shown(self) -> np.ndarray:
        """The subpopulations whose labels are described: all, if none can be judged."""
        return self.compared if len(self.compared) else self.groups.index.to_numpy()

    @property
    def threshold(self) -> float | None:
        """The lowest rating that was read as 1, if ratings were made binary."""
        return self.frame.attrs.get(RECIPE, {}).get("coding", {}).get("binarize_at")

    @cached_property
    def votes(self) -> np.ndarray:
        return self.data.votes(pooled=False)

    @cached_property
    def outvoted(self) -> tuple[np.ndarray, np.ndarray]:
        """For each annotator: answers that their subpopulation outvoted, and all that it saw too.

        Both are 0 where the fit does not judge people by their own subpopulation.
        """
        data = self.data
        peers = self.votes[data.item, data.subpopulation]
        own = np.arange(len(data)), data.label
        peers[own] -= 1
        seen = peers.any(axis=1) & data.known_subpopulations[data.subpopulation]
        seen &= self.grouped and not self.state.pooled
        lost, size = seen & (peers[own] < peers.max(axis=1)), len(data.annotators)
        return (
            np.bincount(data.annotator[lost], minlength=size),
            np.bincount(data.annotator[seen], minlength=size),
        )

    @cached_property
    def agreement(self) -> pd.DataFrame:
        return agreement_of(self.data)

    @property
    def alphas(self) -> np.ndarray:
        """Alpha within each subpopulation, by position. NaN where it rests on a few items."""
        within = self.agreement.tail(len(self.data.subpopulations))
        return within["alpha"].where(within["n_items"] >= FEWEST_FOR_ALPHA).to_numpy()

    @cached_property
    def leans(self) -> pd.DataFrame:
        """Of recorded members, if there are any: the labels chose the others' groups."""
        data = self.data
        if self.all_inferred:
            return leans(data, self.compared).assign(low=np.nan, high=np.nan, p_value=np.nan)
        if data.inferred is not None:
            apart = np.where(data.inferred, len(data.subpopulations), data.membership)
            names = pd.RangeIndex(len(data.subpopulations) + 1)
            data = replace(data, membership=apart, subpopulations=names)
        return leans(data, self.compared)

    @property
    def named_leans(self) -> list[dict[str, Any]]:
        """`leans` with names for positions. `label` is None where the gap is along a scale."""
        names, labels = self.data.subpopulations, self.data.labels
        return [
            {"subpopulation": names[lean.pop("group")]}
            | lean
            | {"label": None if lean["label"] < 0 else labels[lean["label"]]}
            for lean in self.leans.to_dict("records")
        ]

"""What the report says, on studies whose answers are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nutmeg_pyro as nm
from nutmeg_pyro.report.evidence import Evidence
from nutmeg_pyro.report.findings import Findings, coverage, sentences
from nutmeg_pyro.report.sections import methods
from tests.support import crowd, table


def findings(frame, model=None, **options):
    test = nm.permutation_test(frame, permutations=199)
    return Findings(Evidence(nm.fit(model or nm.CoupledNutmeg(), frame, **options), frame, test))


@pytest.fixture(scope="module")
def study():
    """'strict' says 1 to every even item; 'lone' opposes everyone; 'w0' and 'w1' spam."""
    rng = np.random.default_rng(0)
    item, who = crowd(400, 25, 8, rng)
    group = np.select([who < 16, who < 24], ["mild", "strict"], "lone")
    label = (item % 4 < 2) | ((group == "strict") & (item % 2 == 0))
    label ^= (rng.random(len(item)) < 0.02) ^ (group == "lone")
    label = np.select([who == 0, who == 1], [rng.integers(2, size=len(item)), 1], label)
    return table(zip(item, [f"w{n}" for n in who], group, label.tolist(), strict=True))


@pytest.fixture(scope="module")
def found(study):
    return findings(study)


def test_the_terminal_gives_the_questions_in_order_in_a_dozen_lines(found):
    lines = found.lines()
    assert [line.partition("?")[0] for line in lines if line[0] != " "] == [
        "Can I use these labels",
        "Do the subpopulations differ",
        "On which items",
        "Who should I look at",
    ]
    assert len(lines) <= 14
    result, test = found.evidence.result, found.evidence.test
    assert sentences(result, test) == [line.strip() for line in lines]
    assert coverage(result)["annotators"].tolist() == [16, 8, 1]


def test_it_says_which_group_is_stricter_and_by_how_much(found, study):
    groups = found.answers["groups"]
    assert groups.headline == "Yes."
    before, _, after = groups.points[1].partition(", by ")
    assert before == "On the same items, 'strict' annotators answer '1' more often than 'mild'"
    means = study.groupby("subpopulation")["label"].mean()
    assert float(after.split()[0]) == pytest.approx(100 * (means["strict"] - means["mild"]), abs=3)
    assert after.endswith("stricter.")
    pair = found.evidence.result.divisiveness.iloc[-1]
    assert (
        "{rate:.0%} of items (90% interval {rate_low:.0%} to {rate_high:.0%}), against <1%".format(
            **pair
        )
    ) in groups.points[2]


def test_a_downward_lean_among_several_groups_on_a_scale():
    frame = nm.simulate(n_labels=4, shares=[0.4, 0.3, 0.3], divisiveness=0, spam_rate=0).annotations
    frame["label"] -= frame["subpopulation"] == "minority_2"
    point = findings(frame, nm.MajorityVote()).answers["groups"].points[1]
    assert "'minority_2' annotators answer 1.00 points lower than the others" in point
    assert point.endswith("more lenient.")


def test_a_group_too_small_to_judge_is_set_aside_and_is_in_no_figure(found):
    groups = found.answers["groups"]
    assert groups.aside == "Too small to judge: 'lone' (1 annotator)."
    assert not any("lone" in answer.headline for answer in found.answers.values())
    assert "one side is too small to judge" in found.answers["items"].points[0]
    assert "lone" not in str(
        [found.answers[name].details for name in ("labels", "groups", "items")]
    )


def test_a_difference_that_rests_on_a_small_group_is_not_put_down_to_the_others(found):
    def headline(clearest):
        test = replace(found.evidence.test, clearest=clearest)
        groups = Findings(Evidence(found.evidence.result, None, test)).answers["groups"]
        return groups.headline, clearest in groups.points[0]

    assert headline("strict") == ("Yes.", True)
    assert headline("lone") == ("Yes, but most clearly one that is too small to judge.", False)


def test_divisive_items_have_different_labels_and_their_own_votes(found, study):
    shown = found.answers["items"].details["divisive"]
    assert len(shown) == 10 and {item["item"] % 4 for item in shown} == {2}
    votes = study.value_counts(["item", "subpopulation", "label"]).sort_index()
    for item in shown:
        labels = {cell["subpopulation"]: cell["label"][0] for cell in item["cells"]}
        assert labels == {"mild": 0, "strict": 1}
        for cell in item["cells"]:
            counts = {label: count for (label, _), count in cell["votes"]}
            assert counts == votes[item["item"], cell["subpopulation"]].to_dict()


def test_the_count_of_divisive_items_is_the_tables(found):
    called = found.evidence.result.divisive_items()
    assert found.answers["items"].headline.startswith(f"{len(called)} of ")
    shown = [item["item"] for item in found.answers["items"].details["divisive"]]
    assert set(shown) <= set(called["item"])


def test_a_count_of_votes_calls_no_item_divisive(study):
    items = findings(study, nm.MajorityVote(True)).answers["items"]
    assert items.headline == "This fit cannot say." and "hierarchical_nutmeg" in items.points[0]


@pytest.mark.parametrize("common", [0.5, 0.85])
def test_less_careful_is_told_from_seeing_it_differently(common):
    rng = np.random.default_rng(0)
    item, who = crowd(600, 30, 6, rng)
    truth, group = (rng.random(600) > common)[item], np.where(who < 15, "a", "b")
    slips = rng.random(len(item)) < np.where(who < 15, 0.08, 0.18)
    view = (rng.random(len(item)) < 0.08) ^ ((who >= 15) & (item % 8 == 0))
    careless, dissenting = (
        findings(table(zip(item, who, group, truth ^ wrong, strict=True))).answers
        for wrong in (slips, view)
    )
    assert careless["groups"].headline.startswith("Only in consistency")
    assert careless["groups"].points[0].startswith("'b' annotators are less consistent than 'a'")
    assert not careless["items"].headline[0].isdigit()
    assert dissenting["groups"].headline == "Yes."


def test_gold_that_the_annotators_contradict_is_named(study):
    gold = pd.DataFrame({"item": [0, 1, 3, 7], "label": [1, 1, 0, 1]})
    everyone = table((7, f"w{n}", "mild", int(n < 2)) for n in range(16))
    frame = pd.concat([study[study["item"] != 7].astype({"label": int}), everyone])
    labels = findings(frame, gold=gold).answers["labels"]
    assert labels.tone == "care"
    assert "of 1 item (7): on 7, gold is 1 and 14 of 16 answer 0" in labels.points[0]


def test_a_reason_counts_the_answers_that_peers_outvoted(found, study):
    lost = seen = 0
    for _, cell in study[study["subpopulation"] == "mild"].groupby("item"):
        mine = cell["annotator"] == "w0"
        if mine.any() and len(cell) > 1:
            seen += 1
            lost += (cell["label"][~mine] == cell["label"][mine].item()).mean() < 0.5
    why = found.answers["annotators"].details["verdicts"][0]["people"][0]["why"]
    assert f"own subpopulation on {lost} of {seen} " in why


def test_spammers_are_named_with_how_they_spam(found, study):
    people = found.answers["annotators"]
    assert people.points[0].startswith("Random answers: 'w0'. Always one label: 'w1'.")
    total = (study["annotator"] == "w1").sum()
    why = people.details["verdicts"][1]["people"][0]["why"]
    assert why.startswith(f"Answered '1' {total} times in {total}")
    totals = {verdict["name"]: verdict["total"] for verdict in people.details["verdicts"]}
    assert totals == found.evidence.result.annotators["verdict"].value_counts().to_dict()


def test_meaningless_groups_give_no_finding():
    answers = findings(nm.simulate(divisiveness=0).annotations, nm.Nutmeg()).answers
    assert answers["groups"].headline == "There is no sign of it."
    assert answers["groups"].points[1].startswith("Neither")
    assert "not shown to differ" in answers["groups"].points[2]
    assert "can be singled out" in answers["items"].headline


def test_a_caution_leads_and_the_fits_figures_are_withheld():
    frame = nm.simulate(n_items=3000, n_annotators=40, shares=[0.9, 0.1], spam_rate=0).annotations
    skewed = findings(frame.assign(label=(frame["item"] % 8 == 0).astype(int)), nm.Nutmeg())
    labels = skewed.answers["labels"]
    assert (labels.headline, labels.tone) == ("Not all of them.", "bad")
    assert labels.points[:1] == skewed.evidence.result.summary["cautions"]
    assert skewed.answers["items"].headline == "This fit cannot say."
    assert not any("Confidence" in point for point in labels.points)
    assert skewed.answers["groups"].details["n_pairs"] == 0
    assert [np.isnan(row["settled"]) for row in labels.details["rows"][1:]] == [False, True]


@pytest.mark.filterwarnings("ignore::nutmeg_pyro.ConvergenceWarning")
def test_other_reasons_not_to_say_yes(study, found):
    def headline(*arguments, **options):
        return findings(*arguments, **options).answers["labels"].headline

    assert found.answers["labels"].headline.startswith("Yes")
    assert "stopped early" in headline(study, max_steps=2)
    assert "consensus" in headline(study, nm.MajorityVote())
    noise = study.assign(label=np.random.default_rng(0).integers(2, size=len(study)))
    assert "by chance" in headline(noise, nm.MajorityVote())


def test_the_methods_paragraph_has_the_version_the_scale_and_the_credit(small):
    def paragraph(model):
        result = nm.fit(model, small.annotations)
        return result.summary, methods.details(Evidence(result, pd.DataFrame(), None))["paragraph"]

    summary, text = paragraph(nm.HierarchicalNutmeg())
    assert f"nutmeg_pyro {nm.__version__}" in text and "Ivey, Gauch and Jurgens, 2025" in text
    assert f"The scale ({summary['scale']}) was chosen" in text
    for variant in summary["variants"]:
        assert "{scale} {leave_one_out_log_loss:.3f}".format(**variant) in text
    assert f"was {nm.agreement(small.annotations)['alpha'][0]:.2f}" in text
    assert "Bcc (Kim and Ghahramani, 2012)" in paragraph(nm.Bcc())[1]

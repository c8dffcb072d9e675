"""What a user is told when the columns do not fit, and what they can then type."""

import json
from pathlib import Path

import pandas as pd
import pytest

import nutmeg_pyro as nm
from tests.data.reading.study import CASES, STUDY, held, notices, offers, options


def advised(source, **given):
    return offers(source, **given)[0]


@pytest.mark.parametrize(
    "name",
    [
        "row-per-annotator.csv",
        "survey-header-rows.csv",
        "one-element-lists.jsonl",
        "parallel-lists.jsonl",
        "lists-of-records.jsonl",
        "keyed-by-id.json",
        "column-per-choice.csv",
        "file-per-annotator",
    ],
)
def test_the_advice_reads_the_file(name):
    assert held(nm.read(CASES / name, **advised(CASES / name))) == held(STUDY)


def test_the_advice_for_keyed_choices_and_for_records_under_annotators():
    rows = list(STUDY.itertuples())
    ticks = pd.DataFrame(
        {"user": r.annotator, "id": r.item, f"q:::{r.label}": len(r.label)} for r in rows
    )
    records = pd.DataFrame(
        {"id": r.item, "annotators": [{"label": r.label, "annotator_id": r.annotator}]}
        for r in rows
    )
    for table in (ticks, records):
        assert held(nm.read(table, **advised(table))) == held(STUDY)


@pytest.mark.parametrize("name", ["index-column.csv", "numbered-rows.csv"])
def test_the_advice_for_wide_tables(name):
    read = nm.read(CASES / name, **advised(CASES / name))
    assert (len(read), read["annotator"].nunique()) == (52, 5)


def test_the_advice_quotes_names_and_mends_typing_errors():
    table = STUDY.rename(columns={"annotator": '[rater\'s] $(name), "é"'})
    assert held(nm.read(table, **advised(table))) == held(STUDY)
    assert advised(STUDY, text="texts") == {"text": "text"}


def test_tallies_lack_their_voters():
    with pytest.raises(nm.DataError, match=r"look like counts of votes.*need to know who voted"):
        nm.read(CASES / "tallies.csv")
    with pytest.raises(nm.DataError, match="counts of votes"):
        nm.read(CASES / "tallies.csv", label=["no", "yes"])
    counts = pd.read_csv(CASES / "tallies.csv", index_col="item").to_dict("index")
    with pytest.raises(nm.DataError, match="look like counts of votes"):
        nm.read(pd.DataFrame({"id": list(counts), "label_counter": list(counts.values())}))
    assert "counts of votes" in notices(nm.read(CASES / "tallies.csv", layout="wide"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((text, text) for text in ["2024_01", "1.10", "1e3", "nan", "~/a b.csv", "(file)", ";"]),
        *((text, text) for text in [",", "Réponse, finale", "[a] b", "it's", r"C:\data\a.csv"]),
        *((text, text) for text in [r"\\server\share\out", r"C:\runs\(old)\a"]),
        (r"C:\\data\\a.csv", r"C:\data\a.csv"),
        ('"a, b"', "a, b"),
        (r"a\,b", "a,b"),
        ("null", None),
        ("12", 12),
        (
            "[a:b, 01, 'c,d', Rate [Q1], don't know]",
            ["a:b", "01", "c,d", "Rate [Q1]", "don't know"],
        ),
        ("{a:[1,2_0],b:''}", {"a": [1, "2_0"], "b": ""}),
        ('{"18-24, or so": young, é:[x]}', {"18-24, or so": "young", "é": ["x"]}),
        ("{don't know:null,1.10:a}", {"don't know": None, "1.10": "a"}),
    ],
)
def test_a_value_is_what_was_typed(text, value):
    assert options(f"data.label_map={text}") == {"label_map": value}


def test_numbers_stay_numbers():
    assert options("data.binarize_at=2.50", "data.subpopulation_bins={'Your age':[1e1]}") == {
        "binarize_at": 2.5,
        "subpopulation_bins": {"Your age": [10]},
    }


def test_through_the_command(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    STUDY.replace({"yes": "oui, très"}).assign(wave="2024_01").to_csv("a b.csv")
    cli(
        *("data=file", "data.path=~/a b.csv", 'data.label_map={"oui, très":yes}'),
        *("data.keep={wave:2024_01}", "aggregator=majority_vote", "output_dir=2024_01"),
    )
    assert set(pd.read_csv("2024_01/labels.csv")["label"]) == {"yes", "no"}


def test_several_questions_get_a_folder_each(cli):
    STUDY.assign(**{"../tone (1-5)": 3}).to_csv("a.csv")
    cli(
        *("-m", "data=file", "data.path=a.csv", "data.label=label,../tone (1-5)"),
        *("aggregator=majority_vote", "output_dir=out"),
    )
    assert set(pd.read_csv("out/0/labels.csv")["label"]) == {"yes", "no"}
    assert set(pd.read_csv("out/1/labels.csv")["label"]) == {3}
    assert json.loads(Path("out/1/metrics.json").read_text())["read"]["annotations"] == 52

"""Platforms' exports: generated ones, and the public files."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import nutmeg_pyro as nm
from tests.support import ROOT


def test_mturk_without_its_rejected_assignments_or_private_columns(cli):
    pd.DataFrame(
        {
            "HITId": ["H1", "H1", "H1", "H2", "H2"],
            "Title": 'Rate, "honestly"',
            "WorkerId": ["W1", "W2", "W3", "W1", "W3"],
            "AssignmentStatus": ["Approved", "Submitted", "Rejected", "Approved", "Rejected"],
            "Answer.ip": "203.0.113.9",
            "Answer.tone": ["calm", "calm", "rude", "rude", "calm"],
        }
    ).to_csv("batch.csv", index=False)
    assert "Rejected" in nm.read("batch.csv", label="Answer.tone").attrs["read"]["notices"][0]
    printed = cli(
        *("data=file", "data.path=batch.csv", "data.label=Answer.tone", "output_dir=out"),
        "data.drop={AssignmentStatus:Rejected}",
    )
    assert "filtered by AssignmentStatus: 2" in printed
    read = json.loads(Path("out/metrics.json").read_text())["read"]
    assert (read["rows"], read["left_out"]) == (5, {"filtered by AssignmentStatus": 2})
    assert pd.read_csv("out/labels.csv")["label"].tolist() == ["calm", "rude"]
    assert not any(b"203.0.113" in p.read_bytes() for p in Path("out").rglob("*") if p.is_file())


def test_label_studio_without_cancelled_or_predicted_answers(tmp_path):
    def answer(choice, **more):
        result = {"from_name": "tone", "type": "choices", "value": {"choices": [choice]}}
        return {"result": [result], **more}

    tasks = [
        {
            "id": 1,
            "data": {"text": "Hello"},
            "annotations": [
                answer("calm", completed_by=4),
                answer("rude", completed_by={"id": 5, "email": "five@example.org"}),
                answer("rude", completed_by=6, was_cancelled=True),
            ],
            "predictions": [answer("rude", model_version="1")],
        },
        {"id": 2, "data": {"text": "Bye"}, "annotations": []},
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    read = nm.read(tmp_path / "export.json", text="text")
    assert read.to_numpy().tolist() == [["1", "4", "calm", "Hello"], ["1", "5", "rude", "Hello"]]
    left_out = {"cancelled": 1, "prediction": 1, "task without annotations": 1}
    assert read.attrs["read"]["left_out"] == left_out


COUNTS = {
    "raw_data.csv": (1500, 262, 13036),
    "hs_brexit.csv": (1120, 6, 6720),
    "csc_sarcasm.csv": (1408, 872, 6410),
    "sbic.csv": (4673, 198, 12325),
    "conconcor_annotations.csv": (2720, 436, 21800),
    "rte_wide_no_header.csv": (800, 164, 8000),
    "mturk_trimmed.csv": (7, 17, 63),
    "label_studio.json": (1, 1, 1),
}


@pytest.mark.parametrize("name", COUNTS)
def test_the_documented_command_reads_each_public_file(name, real, cli):
    page = (ROOT / "docs" / "data.md").read_text("utf-8").replace("\\\n", "")
    (command,) = re.findall(rf"^python -m nutmeg_pyro (.*path={name}.*)", page, re.M)
    for file in set(re.findall(r"=(\w+\.(?:csv|json))", command)):
        Path(file).symlink_to(next(real.rglob(file)))
    cli(*shlex.split(command), "aggregator=majority_vote", "output_dir=out")
    read = json.loads(Path("out/metrics.json").read_text())["read"]
    assert (read["items"], read["annotators"], read["annotations"]) == COUNTS[name]

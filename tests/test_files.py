import errno
from pathlib import Path

import pandas as pd
import pytest

from nutmeg_pyro import files


def publish(folder, text):
    with files.staged(folder) as stage:
        for name in "abc":
            (stage / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


def test_a_full_disk_leaves_the_earlier_result_and_nothing_else(tmp_path):
    publish(tmp_path, "old")
    with pytest.raises(OSError, match="No space"), files.staged(tmp_path) as stage:
        (stage / "a").write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert contents(tmp_path) == dict.fromkeys("abc", "old")
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("survived", range(4))
def test_dying_at_any_rename_never_mixes_two_runs(survived, tmp_path, monkeypatch):
    publish(tmp_path, "old")
    rename, lives = Path.rename, iter([True] * survived)

    def dying(self, target):
        if not next(lives, False):
            raise KeyboardInterrupt
        return rename(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", dying)
        publish(tmp_path, "new")
    assert len(set(contents(tmp_path).values())) <= 1
    files.settle(tmp_path)
    assert contents(tmp_path) == dict.fromkeys("abc", "new" if survived else "old")


def test_formulas_are_escaped_and_numbers_are_not(tmp_path):
    risky, safe = ["=1+1", "@x", "+a", "-2+3", " =x", "\t1"], ["-1", "-0.5", "+3", "a=b"]
    assert files.write_csv(pd.DataFrame({"id": risky + safe, "n": -1}), tmp_path / "a.csv") == 6
    written = pd.read_csv(tmp_path / "a.csv", dtype=str)
    assert written["id"].tolist() == ["'" + text for text in risky] + safe
    assert set(written["n"]) == {"-1"}

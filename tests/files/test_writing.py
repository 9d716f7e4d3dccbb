import json
import os
import signal
from pathlib import Path

import pandas as pd
import pytest

import osa
from osa.files.writing import SUMMARY, Folder, write_table

IDS = ["=1+1", "@SUM(A1)", "-2+3", "+x", "'=1", "'plain", "007", "a,b", 'say "x"', "two\nlines"]


def run(path, names, text, inputs=()):
    folder = Folder(path, names, inputs)
    with folder.staged() as stage:
        for name in names:
            (stage / name).write_text(text)
        (stage / SUMMARY).write_text(json.dumps({"files": folder.names}))


def contents(path):
    return {file.name: file.read_text() for file in path.iterdir() if file.name != SUMMARY}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_written_in_pieces_reads_back_the_same(tmp_path, suffix):
    table = pd.DataFrame({"user": IDS, "quantity": [k / 3 - 1 for k in range(len(IDS))]})
    write_table(tmp_path / f"t.{suffix}", [table[:7], table[7:]])
    assert osa.read_table(tmp_path / f"t.{suffix}").to_dict("list") == table.to_dict("list")


def test_no_cell_of_a_csv_starts_a_formula(tmp_path):
    write_table(tmp_path / "t.csv", [pd.DataFrame({"user": IDS})])
    assert not pd.read_csv(tmp_path / "t.csv")["user"].str.match(r"[=+\-@]").any()


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_run_leaves_the_previous_output_whole(tmp_path, failure):
    run(tmp_path, ["a", "b"], "old")
    with pytest.raises(failure), Folder(tmp_path, ["a", "b"], []).staged() as stage:
        (stage / "a").write_text("new")
        raise failure
    assert contents(tmp_path) == {"a": "old", "b": "old"}


def test_ctrl_c_waits_until_every_file_is_in_place(tmp_path, monkeypatch):
    run(tmp_path, ["a", "b"], "old")

    def replace_and_interrupt(source, target):
        os.rename(source, target)  # noqa: PTH104
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Path, "replace", replace_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, ["a", "b"], "new")
    assert contents(tmp_path) == {"a": "new", "b": "new"}


def test_leftovers_of_the_previous_run_go_but_nothing_else_does(tmp_path):
    run(tmp_path, ["stale", "edited", "input"], "old")
    (tmp_path / "notes").write_text("mine")
    later = (tmp_path / SUMMARY).stat().st_mtime + 5
    os.utime(tmp_path / "edited", (later, later))
    run(tmp_path, ["a"], "new", [tmp_path / "input"])
    assert set(contents(tmp_path)) == {"a", "edited", "input", "notes"}


def test_an_input_is_never_overwritten_even_through_a_link(tmp_path):
    run(tmp_path / "out", ["a"], "old")
    (tmp_path / "link").symlink_to(tmp_path / "out" / "a")
    with pytest.raises(osa.InputError, match="would overwrite an input"):
        Folder(tmp_path / "out", ["a"], [tmp_path / "link"])


def test_a_file_that_osa_did_not_write_is_never_overwritten(tmp_path):
    (tmp_path / "users.csv").write_text("mine")
    with pytest.raises(osa.InputError, match="not from a run of osa"):
        Folder(tmp_path, ["users.csv"], [])
    with pytest.raises(osa.InputError, match="not a folder"):
        Folder(tmp_path / "users.csv" / "out", ["a"], [])

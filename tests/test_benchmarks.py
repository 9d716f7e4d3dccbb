"""Every benchmark runs, at tiny sizes, and leaves its page."""

import subprocess
import sys

import pytest

from benchmarks.__main__ import ROOT, TOPICS, lacking
from benchmarks.headline import times


def bench(*words):
    command = [sys.executable, "-m", "benchmarks", "--quick", *words]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_writes_its_tables_or_says_what_it_lacks(topic, tmp_path):
    done = bench(topic, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    if lacking(topic):
        assert "Skipped: it needs" in done.stdout and not list(tmp_path.iterdir())
        pytest.skip(f"needs {lacking(topic)}")
    page = (tmp_path / f"{topic}.md").read_text(encoding="utf-8")
    assert page.startswith(f"Measured by `python -m benchmarks {topic} --quick` on ")
    assert "---|\n| " in page
    assert (tmp_path / "headline.png").exists() == (topic == "concave")


def test_an_unknown_topic_is_refused():
    done = bench("concav")
    assert done.returncode == 2 and "no topic 'concav'" in done.stderr


def test_the_plot_takes_only_times_that_were_measured():
    page = """
| Pairs | Gap |
|---|---|
| 1 | 0 |

| Pairs | osa (s) | Gap | SCS (s) |
|---|---|---|---|
| 90,000 | 0.01 | 1e-09 | 1,200 |
| 1e+09 | 2 | 1e-08 | > 60 |
"""
    assert times(page).stack().dropna().to_dict() == {
        (9e4, "osa (s)"): 0.01,
        (9e4, "SCS (s)"): 1200,
        (1e9, "osa (s)"): 2,
    }

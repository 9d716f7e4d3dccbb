"""The package as a user gets it: in an empty environment, away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = sys.executable, "-m", "uv"

pytestmark = pytest.mark.install


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo(source, tmp_path):
    def run(*words):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    if source == "wheel":
        run(*UV, "build", ROOT, "--python", sys.executable, "--out-dir", "dist")  # from the sdist
        (package,) = tmp_path.glob("dist/*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    run(*UV, "venv", "--python", sys.executable, "env")
    run(*UV, "pip", "install", "--python", "env", package)

    assert "compiling" in run("env/bin/osa", "demo").stderr
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["status"] == "optimal"
    assert (tmp_path / "out" / "recommendations.csv").stat().st_size
    exact = "import osa; print(osa.solve(osa.PER([[8], [6]], 1, 2), 'cvxpy').status)"
    assert run("env/bin/python", "-c", exact).stdout == "optimal\n"
    assert list(tmp_path.glob("env/lib/*/site-packages/osa/py.typed"))

"""The worked studies run, at a small size, and leave their figures."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize(
    ("name", "printed", "figures"),
    [
        pytest.param("matching_pennies", "largest_shift", 7, marks=pytest.mark.thorough),
        ("temporal_order", "older - adult", 4),
        pytest.param("confidence", "Each subject's correlations", 6, marks=pytest.mark.thorough),
        pytest.param("learning_times", "patient - control", 10, marks=pytest.mark.thorough),
        ("first_hour", "student, sigma ~ Days", 4),
    ],
)
def test_a_study_runs(name, printed, figures, tmp_path):
    command = [sys.executable, EXAMPLES / f"{name}.py", "--small"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    assert printed in ran.stdout
    assert len(list((tmp_path / "output" / name).rglob("*.png"))) == figures

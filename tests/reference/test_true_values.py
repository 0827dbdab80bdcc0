"""The plain loops that programs with mi() and me() are held to have brms's densities."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from latent_loops import D, both_missing, measured, noisy_outcomes

BRMS = json.loads((Path(__file__).parent / "latents.json").read_text())
LOOPS = {
    "both_missing": both_missing,
    "noisy_outcomes": noisy_outcomes,
    "measured": partial(measured, outcome=D.z),
}


@pytest.mark.parametrize("name", LOOPS)
def test_the_joint_density_is_brms(name):
    values = {key: np.array(x) for key, x in BRMS[name]["values"].items()}
    assert LOOPS[name](values) == pytest.approx(BRMS[name]["log_density"], abs=1e-8)

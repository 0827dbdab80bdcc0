"""The optimized programs stay efficient, counted in gradients and not in seconds."""

import pytest
from models.cases import BY_NAME
from sample_tables import mixed

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

MODELS = {
    "whitening": lambda: ("y ~ I(x + 30) + z", mixed()),
    "adaptive form": lambda: ("y ~ x + (1 | subject)", mixed(subjects=20, trials=60)),
    "joint form": lambda: ("y ~ x + (1 | subject)", mixed(subjects=6, trials=100)),
    "nonlinear": lambda: (
        BY_NAME["psychometric_subject"].text,
        BY_NAME["psychometric_subject"].simulate(12, 60),
    ),
}


def steps_for_each_effective_draw(name):
    model = stangen.Model(*MODELS[name]())
    fit = model.fit(chains=1, draws=1000, seed=1, progress=False)
    return fit.posterior.stats["n_steps"].sum() / fit.summary()["ess_bulk"].min()


@pytest.mark.parametrize("name", MODELS)
def test_an_effective_draw_takes_few_leapfrog_steps(name):
    """Over three seeds these took 4 to 8, and their non-centered programs 170 to 430."""
    assert steps_for_each_effective_draw(name) < 15

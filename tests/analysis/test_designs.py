"""Tables that `stangen.design` makes."""

import numpy as np

import stangen


def test_a_design_keeps_the_order_of_its_levels():
    design = stangen.design(block=["pre", "post"], soa=[0.2, -0.1], trial=3).assign(
        y=np.sin(range(12))
    )
    names = stangen.Model("y ~ block + soa", design).priors["name"]
    assert list(names) == ["b_Intercept", "b_block[post]", "b_soa", "sigma"]

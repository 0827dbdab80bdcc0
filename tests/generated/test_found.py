"""Faults that generated models found, each in a small model."""

import pytest
from agreement import assert_agrees
from generated.tables import table

import stangen


@pytest.mark.parametrize("log_kappa", [1, 28])
def test_a_von_mises_tail_keeps_its_digits_at_any_concentration(log_kappa):
    text = f"""angle | trunc(lb=-3.1) ~ mixture(0.5, von_mises(0, kappa=2),
        von_mises(0.3, kappa=exp({log_kappa} + beta*x)));  beta ~ normal(0, 0.1)"""
    assert_agrees(stangen.Model(text, table(0), optimize=False), tolerance=1e-8)

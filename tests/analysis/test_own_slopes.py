"""A level's own slope is that of its predictions, wherever the bar puts the column's origin."""

import pytest
from made_up import made_up
from sample_tables import mixed

TABLE = mixed().assign(
    days=lambda t: t.trial,
    centred=lambda t: t.trial - 4.5,
    coded=lambda t: (t.side == "right") - 0.5,
)


@pytest.mark.parametrize(
    ("terms", "low", "high"),
    [
        ("days + (0 + center(days) | subject)", {"days": 0}, {"days": 1}),
        ("days + (0 + centred | subject)", {"days": 0, "centred": 0}, {"days": 1, "centred": 1}),
        ("centred + (0 + days | subject)", {"days": 0, "centred": 0}, {"days": 1, "centred": 1}),
        ("scale(days) + (0 + days | subject)", {"days": 0}, {"days": 1}),
        (
            "side + (0 + coded | subject)",
            {"side": "left", "coded": -0.5},
            {"side": "right", "coded": 0.5},
        ),
    ],
)
def test_the_intercept_is_no_part_of_a_slope(terms, low, high):
    fit, rows = made_up(f"y ~ {terms}", TABLE), TABLE.drop_duplicates("subject")
    rise = fit.predict(rows.assign(**high)) - fit.predict(rows.assign(**low))
    found = fit.coefficients("subject")["mean"]
    assert found.to_numpy() == pytest.approx(rise.mean(["chain", "draw"]).values)

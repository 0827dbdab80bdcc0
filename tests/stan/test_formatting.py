"""Long statements are broken, wherever their first comma is."""

import pytest

from stangen.stan.formatting import WIDTH, printed
from stangen.stan.tree import Declare, Target

LONG = "a_name_that_is_thirty_letters_"


@pytest.mark.parametrize(
    ("statement", "first"),
    [
        (
            Declare(f"vector[N_{LONG}]", LONG, f"tails({LONG}, {LONG}, {LONG})"),
            f"  vector[N_{LONG}] {LONG} =",
        ),
        (Target(f"{LONG}({LONG}({LONG}(y)))"), f"  target += {LONG}({LONG}("),
    ],
)
def test_a_line_with_no_operator_in_reach_is_broken_too(statement, first):
    lines = printed([statement])
    assert lines[0] == first and max(map(len, lines)) <= WIDTH
    assert "".join(lines).count(LONG) == str(statement).count(LONG)

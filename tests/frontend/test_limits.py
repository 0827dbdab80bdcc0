"""Past a limit, the refusal is clear, and comes under a cap on memory and processor time."""

import subprocess
import sys

import pytest

resource = pytest.importorskip("resource")

SCRIPT = """
import numpy as np, pandas as pd, stangen

rng = np.random.default_rng(0)
columns = [f"x{k}" for k in range(40)]
wide = pd.DataFrame(rng.normal(size=(50, 41)), columns=["y", *columns])
rows = np.arange(300_000)
long = pd.DataFrame({"y": rng.normal(size=rows.size), "a": rows % 4001, "b": rows % 3989})
doubling = "; ".join(f"d{k + 1} = d{k} + d{k}" for k in range(50))
chain = "; ".join(f"d{k + 1} = d{k}" for k in range(2000))
cases = [
    lambda: stangen.compile("y ~ " + "x + " * 100_000 + "x"),
    lambda: stangen.compile("y ~ " + "(" * 5000 + "x" + ")" * 5000),
    lambda: stangen.compile("y ~ beta*" + "-" * 5000 + "x"),
    lambda: stangen.compile(f"y ~ beta*d50; d0 = x; {doubling}"),
    lambda: stangen.compile(f"y ~ beta*d2000; d0 = x; {chain}"),
    lambda: stangen.compile(f"y ~ ({' + '.join(columns)})^20", wide),
    lambda: stangen.compile(f"y ~ {' * '.join(columns)}", wide),
    lambda: stangen.compile("y ~ poly(x0, 1000000000)", wide),
    lambda: stangen.compile("y ~ factor(a) * factor(b)", long),
    lambda: stangen.compile("y ~ factor(a)", long),
    lambda: stangen.compile("y ~ (factor(a) | b)", long),
    lambda: stangen.fit("y ~ x0", wide, draws=10**9),
    lambda: stangen.design(agent=10**6, trial=10**6),
]
for case in cases:
    try:
        case()
        print("Accepted.")
    except stangen.StangenError as error:
        print(error.cause, error.fix, sep="\\n", end="\\n\\n")
"""


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def test_each_refusal_is_the_golden_one(golden):
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT], preexec_fn=cap, capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, ran.stderr
    assert "Accepted." not in ran.stdout
    golden("limits.txt", ran.stdout)

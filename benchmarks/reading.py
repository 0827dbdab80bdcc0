"""Measures `stangen.read` beside `pandas.read_csv` on a million rows, and prints Markdown.

Each reading runs in a new process, with its imports done before the clock starts. Linux only.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, RUNS = 1_000_000, 21

_MEASURE = """
import json, re, sys, time
import chardet, pandas, stangen

def megabytes(key):
    return int(re.search(key + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024

reader, path, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
read = stangen.read if reader == "stangen" else lambda path: pandas.read_csv(path, **options)
before, start = megabytes("VmRSS"), time.process_time()
frame = read(path)
print(json.dumps([time.process_time() - start, megabytes("VmHWM") - before, len(frame)]))
"""


def trials() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    columns = {
        "subject": np.char.add("s", (np.arange(ROWS) // 1000).astype(str)),
        "trial": np.arange(ROWS) % 1000 + 1,
        "condition": rng.choice(["congruent", "incongruent"], ROWS),
        "contrast": rng.normal(size=ROWS).round(3),
        "correct": rng.integers(0, 2, ROWS),
        "rt": rng.lognormal(-0.5, 0.4, ROWS),
    }
    return pd.DataFrame(columns)


def measure(path: Path, options: dict[str, str]) -> list[list[float]]:
    """For pandas and then stangen: the median CPU seconds, and growth of the peak memory in MB.

    The two take turns, so that other work on the machine weighs on both alike.
    """
    commands = [
        [sys.executable, "-c", _MEASURE, reader, str(path), json.dumps(options)]
        for reader in ("pandas", "stangen")
    ]
    runs = np.array(
        [[json.loads(subprocess.check_output(c)) for c in commands] for _ in range(RUNS)]
    )
    assert (runs[..., 2] == ROWS).all()
    return np.median(runs[..., :2], axis=0).tolist()


def main() -> None:
    table = trials()
    numbers = pd.DataFrame(np.random.default_rng(2).normal(size=(ROWS, 4)), columns=[*"abcd"])
    files = {
        "trials": (table, {}, {}),
        "trials, text in quotes": (table, {}, {"quoting": csv.QUOTE_NONNUMERIC}),
        "trials, UTF-8 with a BOM": (table, {}, {"encoding": "utf-8-sig"}),
        "trials, decimal commas": (table, {"sep": ";", "decimal": ","}, {}),
        "four columns of 17 digits": (numbers, {}, {}),
    }
    print("| File | MB | pandas, s | stangen, s | Ratio | pandas, MB | stangen, MB | Ratio |")
    print("| --- |" + " ---: |" * 7)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, (frame, options, writing) in files.items():
            frame.to_csv(path, index=False, **options, **writing)
            (time, memory), (our_time, our_memory) = measure(path, options)
            print(
                f"| {name} | {path.stat().st_size / 2**20:.0f} | {time:.2f} | {our_time:.2f} | "
                f"{our_time / time:.1f} | {memory:.0f} | {our_memory:.0f} | "
                f"{our_memory / memory:.1f} |"
            )


if __name__ == "__main__":
    main()

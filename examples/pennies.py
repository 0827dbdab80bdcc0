"""Writes pennies.csv: 20 simulated agents, who each play 60 rounds of matching pennies."""

from pathlib import Path

import stangen

GAME = """
choice ~ bias + beta*logit(memory) + (1+beta|agent)
other ~ bernoulli(0.7)
sequence trial | agent
state memory = 0.5 -> memory + (other - memory) / (position() + 1)
"""
TRUTH = {
    "bias": 0.2,
    "beta": 1.0,
    "sd_agent__bias": 0.4,
    "sd_agent__beta": 0.5,
    "cor_agent__bias__beta": 0.0,
}

table = stangen.Model(GAME, stangen.design(agent=20, trial=60)).simulate(TRUTH, seed=1)
heads_before = table.groupby("agent")["other"].cumsum() - table["other"]
table["memory"] = ((heads_before + 0.5) / table["trial"]).round(4)
table.to_csv(Path(__file__).with_suffix(".csv"), index=False)

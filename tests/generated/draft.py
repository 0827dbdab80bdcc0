"""A model that is being written, and the random choices that write it."""

import random
from collections import Counter


class Draft(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.outcomes = []
        """Their lines, which come first."""
        self.lines = []
        self.columns = []
        """Those of the outcomes so far, which a later formula may use."""
        self.family_formulas = []
        """A family's parameter, its outcome and its formula. Its name waits for all outcomes."""
        self.has_coefficients = self.has_bars = False
        self.may_censor = True
        self.is_paired = self.chance(0.07)
        """Every outcome has per(), so nothing may change between the two rows of a pair."""
        self.groups = {}
        """How each group is written, since all of its bars must agree."""
        self._counts = Counter()

    def chance(self, probability):
        return self.random() < probability

    @property
    def is_full(self):
        """Further predictors are then plain, so that a model takes little time."""
        return len(self.text) > 350

    def one_of(self, *options):
        return self.choice(options)

    def name(self, stem):
        """A name that the model does not have yet."""
        self._counts[stem] += 1
        return f"{stem}{self._counts[stem]}"

    def add(self, *lines):
        self.lines += [line for line in lines if line not in self.lines]

    def add_sequence(self):
        self.add("sequence trial | subject")

    @property
    def text(self):
        formulas = [
            f"{name}_{outcome} ~ {formula}" if self.outcomes[1:] else f"{name} ~ {formula}"
            for name, outcome, formula in self.family_formulas
        ]
        return "\n".join([*self.outcomes, *formulas, *self.lines])

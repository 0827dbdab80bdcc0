"""The families of outcomes: one record for each, which serves NumPy and Stan."""

from stangen.ir.family import Distribution, Family, FamilyParameter, StanForms, Support
from stangen.library.families.registry import FAMILIES, families_for, family_named

__all__ = [
    "FAMILIES",
    "Distribution",
    "Family",
    "FamilyParameter",
    "StanForms",
    "Support",
    "families_for",
    "family_named",
]

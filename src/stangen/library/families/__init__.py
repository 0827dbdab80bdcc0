"""The families of outcomes: one record for each, with its law in NumPy and its forms in Stan."""

from stangen.ir.family import Family, FamilyParameter, Law, StanForms, Support
from stangen.library.families.registry import FAMILIES, families_for, family_named

__all__ = [
    "FAMILIES",
    "Family",
    "FamilyParameter",
    "Law",
    "StanForms",
    "Support",
    "families_for",
    "family_named",
]

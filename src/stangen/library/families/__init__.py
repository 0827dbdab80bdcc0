"""The families of outcomes: one record for each, which serves NumPy and Stan."""

from stangen.ir.family import Distribution, Family, FamilyParameter
from stangen.library.families.point_masses import distribution_of
from stangen.library.families.registry import FAMILIES, families_for, family_named

__all__ = [
    "FAMILIES",
    "Distribution",
    "Family",
    "FamilyParameter",
    "distribution_of",
    "families_for",
    "family_named",
]

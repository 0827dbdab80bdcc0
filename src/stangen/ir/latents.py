"""The true values of columns that have missing cells, or that were measured with error."""

from dataclasses import dataclass

from stangen.ir.expressions import Column, Expr


@dataclass(frozen=True, eq=False)
class Latent(Expr):
    """`mi(x)` or `me(x, se)`: a column's true value, where its cell is missing or has an error.

    A value that a question or a simulation puts in the cell's place is taken as true.
    """

    column: str
    error: Expr | None = None
    """That of `me`. For `mi` the column is an outcome, which has its error and its distribution."""
    per: tuple[str, ...] = ()
    """Rows that share these columns share one true value."""

    @property
    def children(self) -> tuple[Expr, ...]:
        return (Column(self.column),)

    @property
    def is_outcome(self) -> bool:
        return self.error is None

    @property
    def name(self) -> str:
        """Of its draws in the results."""
        return f"Ymi_{self.column}" if self.is_outcome else f"Xme_{self.column}"

    @property
    def mean_name(self) -> str:
        return f"meanme_{self.column}"

    @property
    def sd_name(self) -> str:
        return f"sdme_{self.column}"


Measured = tuple[Latent, ...]
"""The `me` terms whose true values are one multivariate normal: those with the same `gr`."""

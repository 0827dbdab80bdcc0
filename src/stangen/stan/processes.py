"""Writes a Gaussian process: its values at the distinct inputs, which each row then looks up."""

import math
from functools import cached_property

import numpy as np

from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.ir.expressions import Linear
from stangen.ir.writing import written
from stangen.library.processes import JITTER, Exact, Hilbert
from stangen.library.terms.gaussian_process import Process
from stangen.stan.lowering import Lowering
from stangen.stan.population import Population
from stangen.stan.printing import ROWS, Stored, number
from stangen.stan.tree import Declare, Statement


class ProcessWriter:
    def __init__(self, population: Population, process: Process) -> None:
        self.population, self.inputs, self.process = population, population.inputs, process
        self.form, self.factor = process.form, process.factor
        self.is_exact = isinstance(self.form, Exact) if self.form else not self.factor.k
        self.size, self.z = population.size(process.weights), population.name(process.weights)
        self._subject = ", ".join(map(written, self.factor.expr.children))
        self._inputs = len(self.factor.expr.children)

    def _data(self, word: str, kind: str, meaning: str, value: str) -> str:
        """`value` names the property that holds it."""
        key, hint = (self.process.name, word), f"{self.process.name}_{word}"
        return self.inputs.declare(key, hint, kind, meaning, lambda: getattr(self, value))

    @cached_property
    def _lookup(self) -> tuple[Array, Array]:
        """The distinct inputs, and each row's place. A row that has none is not scored by it."""
        scope, kept = self.inputs.scope, self.inputs.kept
        x = np.column_stack([scope.by_row(expr)[kept] for expr in self.factor.expr.children])
        is_on = (scope.by_row(self.factor.where)[kept] == 1) & np.isfinite(x).all(axis=1)
        places = np.zeros(len(x), dtype=int)
        if isinstance(self.form, Exact):
            points, places[is_on] = self.form.points, self.form.places(x[is_on])
            self._refuse_new(places < 0)
            return points, np.maximum(places, 0) + 1
        assert self.form
        self.process.refuse_far(x[is_on])
        points, back = np.unique(x[is_on], axis=0, return_inverse=True)
        places[is_on] = back.ravel()
        return points if len(points) else self.form.spread.centre[None], places + 1

    def _refuse_new(self, is_new: Array) -> None:
        bound = self.inputs.plan.bound
        assert bound
        if (is_new & bound.users(Linear(self.process.predictor))[self.inputs.kept]).any():
            raise StangenError(
                f"{self.process.name} is exact, and was laid out on other values than these rows'.",
                self.factor.expr.span,
                "Build the model anew from this table, or give it a basis with k=.",
            )

    @property
    def _places(self) -> Array:
        return self._lookup[1]

    @property
    def _count(self) -> int:
        return len(self._lookup[0])

    @property
    def _points(self) -> Array:
        assert self.form
        return self.form.spread.scaled(self._lookup[0])

    @property
    def _columns(self) -> Array:
        assert self.form
        return self.form.columns(self._lookup[0])

    @property
    def _squares(self) -> Array:
        assert isinstance(self.form, Hilbert)
        return self.form.squares

    def root(self, lines: list[Statement]) -> str:
        """What turns the standard normal numbers into weights: a matrix, or a vector of sds."""
        sd, length = map(self.population.code, (self.process.sd, self.process.length))
        kernel = self.factor.kernel
        if self.is_exact:
            kind = f"array[{self.size}] vector[{self._inputs}]"
            meaning = f"the distinct values of {self._subject}"
            meaning += ", over the greatest distance between two" if self.factor.is_scaled else ""
            points = self._data("points", kind, meaning, "_points")
            name = self.inputs.names.get((self.process.name, "root"), f"{self.process.name}_root")
            value = f"add_diag(gp_{kernel.name}_cov({points}, 1.0, {length}), {number(JITTER)})"
            kind = f"matrix[{self.size}, {self.size}]"
            lines.append(Declare(kind, name, f"{sd} * cholesky_decompose({value})"))
            return name
        meaning = "each basis function's squared frequency: the row sums of brms's slambda^2"
        squares = self._data("frequencies", f"vector[{self.size}]", meaning, "_squares")
        arguments = f"{squares}, {self._inputs}, {length}"
        if math.isinf(kernel.freedom):
            return f"{sd} * exp_quad_basis_sds({arguments})"
        return f"{sd} * matern_basis_sds({arguments}, {number(kernel.freedom / 2)})"

    def by_row(self, lowering: Lowering) -> Stored:
        process, count = self.process, self.size
        if process in lowering.declared:
            return lowering.declared[process]
        value = f"{self.root(lowering.lines)} {'*' if self.is_exact else '.*'} {self.z}"
        if not self.is_exact:
            count = self._data("N", "int<lower=1>", f"distinct values of {self._subject}", "_count")
            meaning = "the Hilbert-space basis at those, as brms has it in Xgp"
            basis = self._data("basis", f"matrix[{count}, {self.size}]", meaning, "_columns")
            value = f"{basis} * ({value})"
        kind, meaning = f"array[N] int<lower=1, upper={count}>", "which of them each row has"
        index = self._data("index", kind, meaning, "_places")
        name = self.inputs.names.get((process.name, "values"), process.name)
        remark = f"the process at each distinct {self._subject}"
        lowering.lines.append(Declare(f"vector[{count}]", name, value, remark=remark))
        return lowering.declare(process, f"{name}_by_row", ROWS, (), value=f"{name}[{index}]")

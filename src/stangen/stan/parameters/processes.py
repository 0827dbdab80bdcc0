"""Writes a Gaussian process: its values at the distinct inputs, which each row then looks up."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.ir.expressions import Linear
from stangen.ir.writing import written
from stangen.library.terms.gaussian_process import Process
from stangen.library.terms.process_forms import JITTER, Exact, Hilbert
from stangen.optimize.records import ScaledProcess
from stangen.stan.lowering import Lowering
from stangen.stan.parameters.population import Population
from stangen.stan.parameters.scaled import quadratic_context
from stangen.stan.printing import ROWS, Stored, number
from stangen.stan.tree import Declare


class ProcessWriter:
    def __init__(self, population: Population, process: Process) -> None:
        self.population, self.inputs, self.process = population, population.inputs, process
        self.form, self.factor = process.form, process.factor
        self.is_exact = isinstance(self.form, Exact) if self.form else not self.factor.k
        self.size, self._times = population.size(process.weights), "*" if self.is_exact else ".*"
        self._subject = ", ".join(map(written, self.factor.expr.children))
        self._inputs = len(self.factor.expr.children)

    def _data(self, word: str, kind: str, meaning: str, value: Callable[[], Any]) -> str:
        key, hint = (self.process.name, word), f"{self.process.name}_{word}"
        return self.inputs.declare(key, hint, kind, meaning, value)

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

    def _name(self, word: str) -> str:
        return self.inputs.names.get((self.process.name, word), f"{self.process.name}_{word}")

    def _root(self) -> str:
        """What turns the standard normal numbers into weights: a matrix, or a vector of sds."""
        sd, length = map(self.population.code, (self.process.sd, self.process.length))
        kernel = self.factor.kernel
        if self.is_exact:
            kind = f"array[{self.size}] vector[{self._inputs}]"
            meaning = f"the distinct values of {self._subject}"
            meaning += ", over the greatest distance between two" if self.factor.is_scaled else ""
            points = self._data("points", kind, meaning, lambda: self._points)
            correlations = f"gp_{kernel.name}_cov({points}, 1.0, {length})"
            return f"{sd} * cholesky_decompose(add_diag({correlations}, {number(JITTER)}))"
        meaning = "each basis function's squared frequency: the row sums of brms's slambda^2"
        squares = self._data("frequencies", f"vector[{self.size}]", meaning, lambda: self._squares)
        arguments = f"{squares}, {self._inputs}, {length}"
        if math.isinf(kernel.freedom):
            return f"{sd} * exp_quad_basis_sds({arguments})"
        return f"{sd} * matern_basis_sds({arguments}, {number(kernel.freedom / 2)})"

    def by_row(self, lowering: Lowering) -> Stored:
        process, count, values = self.process, self.size, self._name("weights")
        if process in lowering.declared:
            return lowering.declared[process]
        geometry = self.inputs.plan.geometry
        if not (geometry and {*geometry.scaled_names} >= {*process.weights.entries}):
            z, root = self.population.name(process.weights), self._name("root")
            kind = f"matrix[{count}, {count}]" if self.is_exact else f"vector[{count}]"
            lowering.lines.append(Declare(kind, root, self._root()))
            lowering.lines.append(Declare(f"vector[{count}]", values, f"{root} {self._times} {z}"))
        if not self.is_exact:
            meaning = f"distinct values of {self._subject}"
            count = self._data("N", "int<lower=1>", meaning, lambda: len(self._lookup[0]))
            kind = f"matrix[{count}, {self.size}]"
            meaning = "the Hilbert-space basis at those"
            meaning += ", as brms has it in Xgp" if self.factor.k else ""
            basis = self._data("basis", kind, meaning, lambda: self._columns)
            product, values = f"{basis} * {values}", self._name("values")
            lowering.lines.append(Declare(f"vector[{count}]", values, product))
        kind, meaning = f"array[N] int<lower=1, upper={count}>", "which of them each row has"
        index = self._data("index", kind, meaning, lambda: self._lookup[1])
        hint = f"{process.name}_by_row"
        return lowering.declare(process, hint, ROWS, (), value=f"{values}[{index}]")

    @property
    def for_pilot(self) -> str:
        """Its weights, as the parameters that are sampled after them are given them."""
        return f"({self._name('units')} {self._times} {self._name('weights')})"

    def adaptive_context(
        self, scaled: ScaledProcess, earlier: list[str], data: Callable[..., dict[str, str]]
    ) -> dict[str, Any]:
        """For `hierarchy/process.stan.jinja`. `data` names what the template declares."""
        name, size, quadratic = self.population.scaled_name(scaled), self.size, scaled.quadratic
        units = scaled.to_pilot if self.is_exact else np.diag(scaled.to_pilot)
        self.inputs.program.data[self._name("units")] = lambda: units
        context: dict[str, Any] = {
            "process": self.process.name,
            "vector": name,
            "size": size,
            "is_exact": self.is_exact,
            "weights": self._name("weights"),
            "root_value": self._root(),
            "units": self._name("units"),
            "units_type": f"matrix[{size}, {size}]" if self.is_exact else f"vector[{size}]",
            "adapted": self.inputs.names.named("adapted_scale"),
        }
        if not scaled.places.size:
            return context
        context |= {"count": size} | quadratic_context(name, quadratic, earlier, data)
        if not self.is_exact:
            context |= data(name, count=scaled.places.size, places=scaled.places + 1)
            context |= data(name, others=scaled.others)
        return context

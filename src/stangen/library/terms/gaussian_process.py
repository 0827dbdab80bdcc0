"""`gp(x, z)`: a Gaussian process, with brms's scaling of the inputs, `sdgp_` and `lscale_`."""

import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir import limits
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr, Number, parts
from stangen.ir.layout import Layout
from stangen.ir.terms import Dot, Expansion, Factor, Learned, TermCall
from stangen.ir.variables import Prior, Variable, scalar, vector_entries
from stangen.ir.writing import rounded, written
from stangen.library.terms.categorical import Categorical
from stangen.library.terms.process_forms import Exact, Hilbert, Spread, spread_of
from stangen.library.terms.process_kernels import KERNELS, Kernel

SEED = "`seed`"
"""Among a scope's values: what seeds an exact process at new inputs. No result can be named so."""

_USUAL_C = 1.25
_FEW_POINTS = {1: 40, 2: 60, 3: 100}
"""By the number of inputs, up to how many distinct values are exact. With more inputs, all are."""
_MOST_K = {1: 128, 2: 20, 3: 7}
"""Of a basis that is chosen from the data."""
_EXTRA = {1: 9, 2: 4, 3: 0}
"""Its further sines along each input, for long length scales."""
_ROOM = {1: 0.92, 2: 0.6, 3: 0.6}
"""From the inputs to its boundary, as a share of their extent."""
_FINEST = 0.05
"""Times the number of inputs: the shortest length scale expected, as a share of their extent."""
_REFUSED = {
    "iso": "All inputs share one length scale. Put them in like units: gp(scale(x), scale(z))",
    "cmc": "Each level of by= has a process of its own. For a shared one too, add gp(x).",
    "gr": "Leave it out: rows with the same inputs share one value either way.",
}


@dataclass(frozen=True, eq=False)
class Process(Dot):
    """One process. Its `weights` are standard normal, and the other two results shape them."""

    factor: "GaussianProcess"
    name: str
    sd: str
    length: str
    form: Exact | Hilbert | None
    """None without data."""

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.factor.expr, self.factor.where)

    @property
    def shown(self) -> tuple[str, ...]:
        return (self.sd, self.length)

    def value(self, x: Array, where: Array, *, values: Mapping[str, Array]) -> Array:
        """At (inputs, draws, rows), with 1 for the draws if they agree. It is 0 off its level."""
        assert self.form
        names = (self.sd, self.length, *self.weights.entries)
        sd, length, *entries = np.broadcast_arrays(*(values[name] for name in names))
        z, draws = np.stack(entries, axis=-1), max(len(sd), x.shape[1], len(where))
        length, z = np.broadcast_to(length, draws), np.broadcast_to(z, (draws, z.shape[1]))
        *inputs, where = np.broadcast_arrays(*x, where)
        x = np.stack(inputs, axis=-1)
        seed = (int(values[SEED][0]) if SEED in values else 0, zlib.crc32(self.name.encode()))
        found = np.tile(np.where(where == 0, 0.0, np.nan), (draws // len(where), 1))
        for draw, is_on in enumerate((where == 1) & np.isfinite(x).all(axis=-1)):
            own = slice(None) if len(x) == 1 else slice(draw, draw + 1)
            self.refuse_far(x[draw, is_on])
            found[own, is_on] = self.form.at(x[draw, is_on], length[own], z[own], seed)
        return np.asarray(sd[:, None] * found)

    def refuse_far(self, x: Array) -> None:
        if not isinstance(form := self.form, Hilbert):
            return
        scaled, (low, high) = form.spread.scaled(x), form.limits
        if (is_far := (scaled < low) | (scaled > high)).any():
            row, place = np.argwhere(is_far)[0]
            first, last = form.limits[:, place] * form.spread.unit + form.spread.centre[place]
            # The data may reach less far on the side in question.
            edge = float(np.abs(scaled).max() + (form.edge - np.abs(form.ends).min()) / 2)
            longest = min(form.longest, form.spread.extent)
            raise StangenError(
                f"{written(self.factor.expr.children[place])} is {rounded(x[row, place])} on a "
                f"row, and the basis of {self.name} holds only from {rounded(first)} to "
                f"{rounded(last)}: further out, its boundary pulls it to 0.",
                self.factor.expr.span,
                "Leave out such rows, even if they have no outcome. Or fit again. "
                + self.advice(*form.suiting(form.shortest, longest, edge)),
            )

    def advice(self, k: int, c: float) -> str:
        """How to get a basis with this `k` and `c`, or the next best thing."""
        assert self.form
        if k ** len(self.factor.expr.children) <= limits.PROCESS_BASIS:
            return f"Write k={k}, c={c:g} in {self.factor.name}."
        if self.form.spread.count <= limits.PROCESS_POINTS:
            return f"No basis of a workable size would do, so write k=NA in {self.factor.name}."
        return (
            "No basis of a workable size would do. Round the inputs to at most "
            f"{limits.PROCESS_POINTS} distinct values and write k=NA, or use s()."
        )


def processes_of(layout: Layout) -> list[Process]:
    addends = (expr for name in layout.spec.predictors for expr in layout.addends(name))
    return [part for part in parts(*addends) if isinstance(part, Process)]


@dataclass(frozen=True)
class GaussianProcess(Factor):
    kernel: Kernel
    k: int | None
    """None leaves it to the data, and 0 is exact."""
    c: float | None
    is_scaled: bool
    level: int = field(default=0, kw_only=True)
    where: Expr = field(default=Number(1.0), kw_only=True)
    """1 on the rows of that level of `by`."""

    expansion = "added"
    learns_by_level = True
    result_prefixes = ("sdgp_", "lscale_")

    @classmethod
    def read(cls, call: TermCall) -> Self:
        options = ["by", "cov", "k", "c", "scale", *_REFUSED]
        call.takes("gp(x, z, k=20)", by_place=[], by_name=options, variables=limits.PROCESS_INPUTS)
        expr, cov, by = call.together(), call.word("cov", "exp_quad"), call.by()
        if cov not in KERNELS:
            fix = f"The kernels are {listing(KERNELS)}."
            raise call.error("cov", f"There is no kernel '{cov}'.", fix)
        for option, fix in _REFUSED.items():
            is_moot = option == "iso" and len(expr.arguments) == 1
            if call.has(option) and not call.truth(option) and not is_moot:
                raise call.error(option, f"gp() does not take {option}=FALSE.", fix)
        k = 0 if call.word("k", "") == "NA" else None
        if call.has("k") and k is None:
            most = int(limits.PROCESS_BASIS ** (1 / len(expr.arguments)) + 1e-9)
            k = call.whole("k", 0, least=1, most=most)
        c = call.constants("c")
        if c and (len({*c}) > 1 or c[0] <= 0):
            raise call.error("c", "c is one positive number, for all inputs.", "Write c=1.5.")
        if by and by.is_truth:
            by = Categorical(by.name, by.expr, is_truth=True, every_level=True)
        is_scaled = not call.has("scale") or call.truth("scale")
        name = f"gp({call.subject})"
        return cls(name, expr, KERNELS[cov], k, c[0] if c else None, is_scaled, by=by)

    @property
    def has_slope(self) -> bool:
        return self.kernel.freedom > 2

    @property
    def fewest_values(self) -> int:
        return 2

    def fewer_values(self, count: int) -> str:
        return "Leave it out."

    def key(self, subject: str) -> str:
        by = written(self.by.expr) if self.by and self.by.has_levels else None
        return f"gp({subject}, {by}, {self.kernel.name}, {self.k}, {self.c}, {self.is_scaled})"

    def suffixes(self, learned: Learned | None) -> list[str]:
        return []

    def columns(self, x: Array, learned: Learned) -> Array:
        return np.zeros((*x.shape[:-1], 0))

    def for_column(self, place: int, times: Expr) -> Self:
        return replace(self, level=place, where=times) if self.by and self.by.has_levels else self

    def learn(self, x: Array) -> list[float]:
        """How many numbers follow, `k`, `c`, `extra`, the spread, and the points or their ends."""
        form = self._laid_out(np.unique(x + 0.0, axis=0))
        spread = form.spread
        head = (0, 0, 0) if isinstance(form, Exact) else (form.k, form.c, form.extra)
        table = form.points if isinstance(form, Exact) else form.ends
        numbers = [*head, spread.count, spread.unit, spread.extent, spread.spacing]
        numbers += [*spread.centre.tolist(), *table.ravel().tolist()]
        return [float(number) for number in (len(numbers), *numbers)]

    def _form(self, learned: Learned) -> Exact | Hilbert:
        start = 0
        for _ in range(self.level):
            start += 1 + int(learned[start])
        own = learned[start + 1 :][: int(learned[start])]
        k, c, extra, count, unit, extent, spacing, *rest = own
        table = np.reshape(rest, (-1, len(self.expr.children)))
        spread = Spread(int(count), table[0], unit, extent, spacing)
        if k:
            return Hilbert(self.kernel, spread, int(k), c, table[1:], int(extra))
        return Exact(self.kernel, spread, table[1:])

    def _laid_out(self, points: Array) -> Exact | Hilbert:
        count, inputs = points.shape
        is_exact = self.k == 0 or (self.k is None and count <= _FEW_POINTS.get(inputs, count))
        if is_exact and count > limits.PROCESS_POINTS:
            fix = "Leave out k=NA, for a basis that is chosen from the data."
            raise StangenError(
                f"An exact {self.name} on {count:,} distinct values would take too long to fit. "
                f"The limit is {limits.PROCESS_POINTS}.",
                self.expr.span,
                fix if inputs in _MOST_K else "Add processes of up to three inputs: gp(x) + gp(z)",
            )
        spread = spread_of(points, is_scaled=self.is_scaled)
        if is_exact:
            return Exact(self.kernel, spread, points)
        ends = spread.scaled(np.array([points.min(axis=0), points.max(axis=0)]))
        form = Hilbert(self.kernel, spread, self.k or 1, self.c or _USUAL_C, ends)
        if form.boundary <= form.edge:
            cause = f"With c={form.c:g}, the data lies beyond the boundary of {self.name}."
            raise StangenError(cause, self.expr.span, f"Write c={_USUAL_C} or more.")
        if self.k:
            return form
        shortest, longest = _expected_lengths(spread, inputs)
        c = self.c or form.c_for(form.edge + _ROOM[inputs] * spread.extent)
        k = math.ceil(replace(form, c=c).shortest / min(shortest, _FINEST * inputs * longest))
        return replace(form, k=min(k, _MOST_K[inputs]), c=c, extra=_EXTRA[inputs])

    def expand(self, predictor: str, name: str, learned: Learned | None) -> Expansion:
        form, inputs = self._form(learned) if learned else None, len(self.expr.children)
        extent = 1.0 if self.is_scaled else math.nan
        spread = form.spread if form else Spread(0, np.zeros(inputs), 1.0, extent, 0 * extent)
        low, high = np.log(_expected_lengths(spread, inputs))
        arguments = (float(low + high) / 2, float(high - low) / 4)
        prior = Prior("lognormal", arguments, source="scaled")
        sd = scalar(f"sdgp_{name}", f"sd of {self.name}", lower=0)
        length = scalar(f"lscale_{name}", f"length scale of {self.name}", lower=0, default=prior)
        # Without data, two stand in for however many distinct values there will be.
        size = form.size if form else (self.k or 0) ** inputs or 2
        entries = tuple(f"zgp_{name}[{place + 1}]" for place in range(size))
        z = Variable(
            f"zgp_{name}",
            vector_entries(entries),
            "interval",
            "weight",
            f"what shapes {self.name}, on a unit scale",
            entries,
            dimension=f"weights of {name}",
            default=Prior("normal", (0, 1), source="default"),
        )
        process = Process(predictor, self, z, name, sd.name, length.name, form)
        remark = "; ".join(self._remarks(form)) if form else ""
        return Expansion((sd, length, z), process, remark and f"{name} is {remark}")

    def _remarks(self, form: Exact | Hilbert) -> Iterator[str]:
        if isinstance(form, Exact):
            yield f"{self.kernel.title}, and exact at {form.size} distinct values"
        else:
            more = f", and {form.extra} lower frequencies" if form.extra else ""
            yield (
                f"{self.kernel.title}, on a Hilbert-space basis of {form.size} functions "
                f"(k={form.k}, c={form.c:g}{more}) that suits an lscale from "
                f"{form.shortest:.2g} to {form.longest:.2g}"
            )
        if self.is_scaled:
            yield f"an lscale of 1 is a distance of {rounded(form.spread.unit)}"


def _expected_lengths(spread: Spread, inputs: int) -> tuple[float, float]:
    """The data says little of a length scale below its spacing, or above its extent."""
    shortest = max(spread.spacing, _FINEST * inputs * spread.extent)
    return min(shortest, spread.extent / 4), spread.extent

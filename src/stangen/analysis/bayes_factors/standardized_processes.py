"""For bridge sampling: a population in which Gaussian processes are close to standard normal."""

from collections.abc import Iterator, Sequence

import numpy as np

from stangen.compiler import Compiled
from stangen.ir.arrays import Array
from stangen.library.terms.process_forms import Hilbert
from stangen.numeric.rows import Values
from stangen.numeric.unconstrained import Unconstrained
from stangen.optimize.forms.processes import adapt_process, adaptable, entries_of
from stangen.optimize.forms.scaled import adapt_scaled
from stangen.optimize.records import ScaledProcess


def informed_processes(compiled: Compiled) -> list[ScaledProcess]:
    """What the data says of each, with all else integrated out; nothing without a pilot."""
    planner, parameters = compiled.planner, compiled.parameters
    processes = adaptable(compiled.layout, parameters)
    if not (processes and (found := planner.approximation)):
        return []
    return [
        adapt_process(process, scaled, parameters, planner.pilot.coordinates.fixed)
        for process in processes
        for scaled in adapt_scaled(planner.pilot, found, [entries_of(process, parameters)])
    ]


class WithProcesses(Unconstrained):
    """Each process is in units of its posterior, given its sd and length scale. Coefficients are
    what is left of them, given the processes' weights."""

    def __init__(self, compiled: Compiled, processes: Sequence[ScaledProcess], draws: Values):
        super().__init__(compiled.layout, compiled.parameters)
        parameters = compiled.parameters
        self._processes = {
            own: self.places(entries_of(own.process, parameters)) for own in processes
        }
        self._coefficients = self.places(
            [
                p
                for p in self._free
                if p.variable.role in ("coefficient", "cutpoint") and not p.hyperparameters
            ]
        )
        points = super().points(draws)
        weights = self._weights(points, draws)
        centered = points[:, self._coefficients] - points[:, self._coefficients].mean(axis=0)
        self._slopes = np.linalg.lstsq(weights - weights.mean(axis=0), centered, rcond=1e-3)[0]

    def _weights(self, points: Array, values: Values) -> Array:
        found = [np.empty((len(points), 0))]
        for own, places in self._processes.items():
            assert own.process.form
            sd, length = _shapes(own, values, len(points))
            found.append(sd[:, None] * own.process.form.weights(length, points[:, places]))
        return np.hstack(found)

    def _normals(
        self, own: ScaledProcess, points: Array, values: Values
    ) -> Iterator[tuple[int, Array, Array, Array]]:
        """For each point: the places that are adapted, their precision's root, and their pull."""
        form, quadratic, places = own.process.form, own.quadratic, np.array(self._processes[own])
        assert form
        shapes = zip(*_shapes(own, values, len(points)), strict=True)
        for draw, (sd, length) in enumerate(shapes if own.places.size else ()):
            if isinstance(form, Hilbert):
                sds = sd * form.sds(length)
                signal = quadratic.information * np.outer(*[sds[own.places]] * 2)
                pull = sds[own.places] * (
                    quadratic.pull + own.others @ (sds * points[draw, places])
                )
            else:
                root = sd * form.root(length)
                signal, pull = root.T @ quadratic.information @ root, root.T @ quadratic.pull
            # Any such matrix keeps the map exact, so rounding may be given room.
            ridge = (1 + 1e-12 * np.trace(signal)) * np.eye(len(pull))
            yield draw, places[own.places], np.linalg.cholesky(signal + ridge), pull

    def points(self, values: Values) -> Array:
        points = super().points(values)
        points[:, self._coefficients] -= self._weights(points, values) @ self._slopes
        for own in self._processes:
            for draw, places, root, pull in self._normals(own, points, values):
                points[draw, places] = root.T @ points[draw, places] - _solved(root, pull)
        return points

    def values(self, points: Array) -> tuple[dict[str, Array], Array]:
        shapes, points, jacobian = super().values(points)[0], points.copy(), np.zeros(len(points))
        for own in self._processes:
            for draw, places, root, pull in self._normals(own, points, shapes):
                shifted = points[draw, places] + _solved(root, pull)
                points[draw, places] = _solved(root, shifted, transposed=True)
                jacobian[draw] -= np.log(np.diag(root)).sum()
        points[:, self._coefficients] += self._weights(points, shapes) @ self._slopes
        values, density = super().values(points)
        return values, density + jacobian


def _shapes(own: ScaledProcess, values: Values, draws: int) -> tuple[Array, Array]:
    sd, length = (np.broadcast_to(values[name], draws) for name in own.process.shown)
    return sd, length


def _solved(root: Array, right: Array, *, transposed: bool = False) -> Array:
    from scipy.linalg.lapack import dtrtrs

    return np.asarray(dtrtrs(root, right, lower=1, trans=int(transposed))[0])

"""Stan's copula with a correlation matrix for each cell of rows, against SciPy's exponential."""

import cmdstanpy
import numpy as np
import pytest
import stanli
from library.test_copula_term import EVERY_ROW, EXACT_ROWS, bounds, functions
from scipy import linalg

from stangen.library.correlations import Correlations
from stangen.stan.copula.correlations import root_call
from stangen.stan.copula.layout import LAYOUT, Roots, copula_call, copula_layout


def correlations(pairs, size):
    a = np.zeros((size, size))
    a[np.triu_indices(size, 1)] = pairs
    covariance = linalg.expm(a + a.T)
    return covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))


def root_of(size):
    return root_call([f"pairs[{k + 1}]" for k in range(size * (size - 1) // 2)], size)


def program(kinds, cells, latent, *, shared=False, more=""):
    """Its first parameters are each pair's values. If `shared`, it takes Stan's own exponential."""
    size, count = len(kinds), max(cells)
    factor = "L" if shared else Roots(root_of(size), "cells")
    call = copula_call("low", "high", factor, latent)
    whole = """
      matrix[K, K] A = rep_matrix(0, K, K);
      int pair = 0;
      for (i in 1:K) for (j in (i + 1):K) { pair += 1; A[i, j] = pairs[pair, 1]; }
      matrix[K, K] S = matrix_exp(A + A');
      matrix[K, K] L = diag_pre_multiply(inv_sqrt(diagonal(S)), matrix_exp((A + A') / 2));"""
    code = f"""{functions(call + more)}
    data {{
      int N; int N_margins; int N_latent; int K; int P; int M; array[N] int cells;
      {" ".join(f"{kind} {name};" for name, kind, _ in LAYOUT)}
      array[K] vector[N] low; array[K] vector[N] high;
    }}
    parameters {{ array[P] vector[M] pairs; vector<lower=0, upper=1>[N_latent] u; }}
    model {{ {whole if shared else ""} target += {call}; {more} }}"""
    data = dict(zip(("low", "high"), bounds(kinds), strict=True)) | copula_layout(kinds)
    data |= {"N": len(cells), "N_margins": size, "K": size, "M": count, "cells": cells}
    return code, data | {"P": size * (size - 1) // 2}


def stan_model(*arguments, **options):
    code, data = program(*arguments, **options)
    return stanli.Model(stan_code=code, data=data)


@pytest.mark.validate
@pytest.mark.parametrize(
    ("kinds", "latent"), [(EXACT_ROWS[:2], None), (EVERY_ROW, "u")], ids=["two", "latent"]
)
def test_one_cell_has_the_density_and_gradient_of_a_shared_matrix(kinds, latent):
    cells = [1] * kinds.shape[1]
    own, shared = (stan_model(kinds, cells, latent, shared=shared) for shared in (False, True))
    size = len(kinds) * (len(kinds) - 1) // 2 + copula_layout(kinds)["N_latent"]
    for point in (np.zeros(size), *np.random.default_rng(1).uniform(-1, 1, (2, size))):
        for found, expected in zip(*(m.log_prob_grad(point) for m in (own, shared)), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(("size", "scale"), [(2, 12), (3, 0.5), (3, 12), (4, 8), (6, 4)])
def test_the_root_is_accurate_for_large_entries(size, scale):
    rng, count = np.random.default_rng(size), size * (size - 1) // 2
    pairs = rng.uniform(-scale, scale, (count, 30)) * rng.choice([0, 1e-3, 1, 1], (count, 30))
    pairs[:, 0] = scale  # which has repeated eigenvalues
    call = root_of(size)
    code = (
        f"{functions(call)[:-1]} array[,] vector root(array[] vector pairs) {{ return {call}; }}}}"
    )
    found = np.reshape(stanli.Function("root", stan_code=code)(pairs=pairs), (size, size, -1))
    expected = [correlations(cell, size) for cell in pairs.T]
    np.testing.assert_allclose(np.einsum("ikm,jkm->mij", found, found), expected, atol=1e-9)
    np.testing.assert_allclose(Correlations.of(pairs[:, None]).matrices()[0], expected, atol=1e-9)


@pytest.mark.cmdstan
@pytest.mark.validate
def test_cmdstan_agrees_with_stanli(tmp_path, conda_compiler):
    exact = copula_call("low", "high", Roots(root_of(3), "cells"), None)
    four = root_call([f"pairs[{k}]" for k in (1, 2, 3, 3, 1, 2)], 4)
    more = f"""if (N_latent == 0) target += {exact};
      array[2, 2] vector[M] two = {root_of(2)}; array[4, 4] vector[M] four = {four};
      target += sum(two[2, 1] + two[2, 2] + four[2, 3] + four[4, 4]);"""
    rng, built = np.random.default_rng(7), None
    for kinds in (EVERY_ROW, EXACT_ROWS):
        code, data = program(kinds, np.arange(kinds.shape[1]) % 3 + 1, "u", more=more)
        (tmp_path / "copula.stan").write_text(code)
        options = {"O": 0, "PRECOMPILED_HEADERS": "false"}
        built = built or cmdstanpy.CmdStanModel(
            stan_file=tmp_path / "copula.stan", cpp_options=options
        )
        model = stanli.Model(stan_code=code, data=data)
        values = {"pairs": rng.uniform(-1, 1, (3, 3)), "u": rng.uniform(size=data["N_latent"])}
        density, gradient = model.log_prob_grad(model.unconstrain(values))
        found = built.log_prob(values, data, sig_figs=15).to_numpy()[0]
        np.testing.assert_allclose(found, [density, *gradient], rtol=1e-7, atol=1e-7)

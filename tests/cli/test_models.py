"""The commands that take a model, as a user calls them."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
import stanli
from sample_tables import mixed, with_gaps
from typer.main import get_command

import stangen
from stangen.cli import app, main

HEADLINE = "choice ~ bias + beta*logit(memory) + (1+beta|agent)"
PENNIES = Path(__file__).parents[2] / "examples" / "pennies.csv"


@pytest.fixture
def run(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return call


def test_compiling_without_data_loads_no_heavy_library():
    script = (
        "import sys; from stangen.cli import main\n"
        f"try: main(['compile', {HEADLINE!r}])\n"
        "finally: print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, stangen.compile(HEADLINE))
    assert "taken as numeric columns: memory" in done.stderr
    assert not {"pandas", "scipy", "arviz", "matplotlib", "stanli"} & {*done.stderr.split()}


def test_the_model_may_be_a_file_or_standard_input(run, tmp_path, monkeypatch):
    path = tmp_path / "memory.stangen"
    path.write_bytes(f"\ufeff{HEADLINE}\r\n".encode())
    monkeypatch.setattr("sys.stdin", io.StringIO(HEADLINE))
    assert run("compile", path)[1] == run("compile", "-")[1] == stangen.compile(HEADLINE)


def test_options_reach_the_program(run):
    _, code, _ = run(
        "compile", "y ~ x + (1|g)", "--family", "student", "--prior", "b_x ~ normal(0, 7)",
        "--parameterization", "centered",
    )  # fmt: skip
    for line in ("y ~ student_t(nu, mu, sigma);", "b_x ~ normal(0, 7);", "coef_g ~ normal("):
        assert line in code


def test_no_optimize_gives_the_textbook_program(run):
    text = "choice ~ bias + (1 | agent)"
    textbook = stangen.compile(text, PENNIES, optimize=False)
    assert run("compile", text, "--data", PENNIES, "--no-optimize")[1] == textbook
    assert run("compile", text, "--data", PENNIES)[1] != textbook


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, command in get_command(app).commands.items()
        if "parameterization" in [option.name for option in command.params]
    ],
)
def test_no_optimize_reaches_the_model_of_every_command(run, monkeypatch, name):
    def refuse(*_, optimize, **__):
        raise stangen.StangenError(f"optimize is {optimize}")

    monkeypatch.setattr(stangen.Model, "__init__", refuse)
    line = (name, "one=choice ~ 1", "--data", PENNIES)
    assert run(*line)[2] == "optimize is True\n"
    assert run(*line, "--no-optimize")[2] == "optimize is False\n"


def test_the_written_program_and_data_run_elsewhere(run, tmp_path):
    program, data = tmp_path / "model.stan", tmp_path / "data.json"
    status, printed, _ = run(
        "compile", HEADLINE, "--data", PENNIES, "-o", program, "--data-out", data
    )
    assert (status, printed, json.loads(data.read_text())["N"]) == (0, "", 1200)
    draws = stanli.Model(stan_file=program, data=data).sample(
        chains=1, warmup=150, samples=200, refresh=0
    )
    assert abs(draws["beta"].mean() - 1.0) < 3 * draws["beta"].std()


def test_fit_prints_the_summary_and_says_what_was_dropped_and_what_went_wrong(run, tmp_path):
    with_gaps(mixed(), "x").to_csv(tmp_path / "gaps.csv", index=False)
    status, printed, said = run("fit", "y ~ x", "--data", tmp_path / "gaps.csv", "--draws", 20)
    assert status == 0 and "b_x" in printed and "ess_bulk" not in said
    for text in (printed, said):
        assert "Dropped" in text and "effective sample size is below" in text


def test_explain_as_words_and_as_latex_golden(run, golden):
    model = (
        "side ~ bias + beta*(q['left'] - q['right']) + (1 + beta | subject); bias ~ 1 + cond*x;"
        "rt | lognormal + cens(flag) ~ I(x^2); sequence trial | subject; beta ~ normal(0, 1);"
        "state q[side] = 0 -> q[side] + (reward - q[side])/2"
    )
    built = stangen.Model(model, mixed(), parameterization="noncentered")
    golden("explain.txt", str(built))
    golden("explain.tex", built.latex())
    assert run("explain", HEADLINE)[1] == f"{stangen.Model(HEADLINE)}\n"
    assert run("explain", HEADLINE, "--latex")[1] == f"{stangen.Model(HEADLINE).latex()}\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["compile", "y ~ (x"], "is never closed"),
        (["compile", "nowhere.stangen"], "neither a model nor a file"),
        (["compile", "y ~ x", "--data-out", "data.json"], "needs data"),
        (["compile", "y ~ x", "--prior", "normal(0, 1)"], "--prior cannot be"),
        (["compile", "y ~ x", "--generate", "loglik"], "Did you mean 'log_lik'?"),
        (["compile", "y ~ x + (1|g)", "--parameterization", "cholesky"], "(1 + x | g)"),
        (["fit", "y ~ x"], "needs data"),
        (["fit", "choise ~ memory", "--data", PENNIES], "Did you mean 'choice'?"),
        (["fit", "choice ~ memory", "--data", PENNIES, "--chains", 0], "chains"),
        (["fit", "choice ~ memory", "--data", PENNIES, "--engine", "stan"], "no engine"),
        (["fit", "choice ~ memory", "--data", PENNIES, "-o", "no/such/fit.nc"], "folder"),
        (["fit", "choice ~ exp(beta*memory)", "--data", PENNIES], "beta ~ normal(MEAN, SD)"),
    ],
)
def test_a_mistake_exits_with_2_and_names_its_cause(run, arguments, cause):
    status, printed, said = run(*arguments)
    assert (status, printed) == (2, "")
    assert cause in said and "Traceback" not in said

PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto

.PHONY: demo test thorough validate golden lint benchmark

# Fits the headline formula to a small simulated game of matching pennies.
demo: .venv/installed
	$(BIN)/stangen fit "choice ~ bias + beta*logit(memory) + (1+beta|agent)" --data examples/pennies.csv

# A worked study from examples/, such as study-first_hour.
study-%: .venv/installed-examples
	$(BIN)/python examples/$*.py

# Tests that need CmdStan are skipped unless CMDSTAN is set.
test: .venv/installed-test
	$(PYTEST)

# What `make test` has no time for: most of the matrix, the slower examples and CmdStan builds.
thorough: .venv/installed-test
	$(PYTEST) -m thorough

# Full-size recovery and calibration.
validate: .venv/installed-test
	$(PYTEST) -m validate

# Rewrites the expected programs and messages. Read the diff as you would code.
golden: .venv/installed-test
	$(PYTEST) --refresh -k golden

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-test
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.PRECIOUS: .venv/installed-%
.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

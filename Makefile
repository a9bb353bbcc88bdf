# Each target sets up what it needs in .venv. It takes only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
EXAMPLES := src/steadyfit/datasets

.PHONY: demo test lint docs examples install-check floors

demo: .venv/has-package
	@$(BIN)/steadyfit fit $(EXAMPLES)/auto_mpg.csv \
		"mpg ~ cylinders + displacement + horsepower + weight + acceleration + C(origin)" --index model_year
	@echo
	@$(BIN)/steadyfit fit $(EXAMPLES)/dietox.csv "Weight ~ Time + Cu + Evit + Start" \
		--subject Pig --time Time --correlation ar1

# The tests' matrices are small: processes use the cores better than BLAS threads do.
test: .venv/has-tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-tools
	$(BIN)/mkdocs build --strict --quiet

# Rewrites the printed results under the manual's examples.
examples: .venv/has-tools
	$(BIN)/python tests/manual.py

floors: .venv/has-tools
	bash .ci/floors $(BIN)/python

install-check: .venv/has-tools
	bash .ci/install-check $(BIN)/python

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-package: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/has-tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@ .venv/has-package

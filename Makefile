PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/package.done
	$(BIN)/python examples/demo.py

test: .venv/test.done
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

lint: .venv/test.done .venv/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# SDMetrics comes without its dependencies, as it would hold pandas back.
bench: .venv/bench.done
	$(BIN)/python -m pip install --quiet --no-deps sdmetrics copulas
	$(BIN)/python -m benchmarks $(ONLY)

.venv/package.done: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.PRECIOUS: .venv/%.done
.venv/%.done: .venv/package.done
	$(BIN)/python -m pip install --quiet --editable . --group $*
	touch $@

PYTHON ?= python3
BIN := .venv/bin
PLATFORMS := linux-x86_64 linux-aarch64 darwin-x86_64 darwin-aarch64 win32-x86_64

.PHONY: demo test kernels lint docs bench wheels

demo: .venv/package.done
	$(BIN)/python examples/demo.py

test: kernels
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

# Compiles the forms that this CPU can run and the one with bounds checks, if they are missing or stale.
kernels: .venv/test.done
	$(BIN)/python -m nearkin.engine.builder

lint: .venv/test.done .venv/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/docs.done
	$(BIN)/zensical build --clean --strict

# SDMetrics and recordlinkage come without their dependencies, as they would hold pandas back.
bench: .venv/bench.done kernels
	$(BIN)/python -m pip install --quiet --no-deps sdmetrics copulas recordlinkage
	$(BIN)/python -m benchmarks $(ONLY)

wheels: .venv/lint.done
	for platform in $(PLATFORMS); do NEARKIN_PLATFORM=$$platform $(BIN)/python -m build --wheel || exit; done
	$(BIN)/python .ci/symbols.py dist/*.whl

.venv/package.done: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.PRECIOUS: .venv/%.done
.venv/%.done: .venv/package.done
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

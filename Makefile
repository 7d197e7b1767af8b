# Each target sets up what it needs in .venv. Use another Python with: make test PYTHON=python3.13
PYTHON ?= python3
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-services lint benchmark

demo: .venv/core
		$(BIN)/python examples/demo.py
	$(BIN)/python examples/nights.py

test: .venv/test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 -m "not services"

test-services: .venv/test
	$(BIN)/python -m pytest -n 2 --dist loadfile -m services

lint: .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/test
	$(BIN)/python benchmarks/run.py $(ONLY)

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/test: .venv/core
	$(INSTALL) ".[test]"
	touch $@

.venv/lint: .venv/test
	$(INSTALL) ".[lint]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/.runtime
	$(BIN)/python examples/demo.py

test: .venv/.dev
	$(BIN)/python -m pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict mkl_cvx

# From scratch each time, as Sphinx warns only of the pages that it reads anew.
docs: .venv/.docs
	$(BIN)/python -m sphinx -q --fresh-env --fail-on-warning docs build/docs
	@echo "The manual is in build/docs/index.html"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[docs]"
	touch $@ .venv/.runtime

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/.runtime .venv/.docs

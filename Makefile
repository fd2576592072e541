PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-gpu

demo: .venv/installed
	$(BIN)/darkdata demo --out demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-gpu: .venv/installed-dev
	$(BIN)/pytest tests/detect/test_gpu.py -s -rs

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

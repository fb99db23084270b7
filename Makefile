# Each target installs what it needs into .venv, then calls one command.
PYTHON ?= python3
BIN := .venv/bin
STEELYARD := $(BIN)/steelyard
FOLDERS := core ingest panel feature_repo validation training serving pipeline

.PHONY: install demo ingest materialize validate train backtest score serve monthly status test test-real test-kills bench lint
.NOTPARALLEL:

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Steelyard needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo materialize validate train backtest score serve status: install
	@$(STEELYARD) $@

ingest: install
	@$(if $(DATA),,$(error Name your files: make ingest DATA=path/to/folder))
	@$(STEELYARD) ingest "$(DATA)" $(if $(SOURCE),--source "$(SOURCE)")

monthly: install
	@$(STEELYARD) monthly $(if $(DATA),"$(DATA)") $(if $(SOURCE),--source "$(SOURCE)")

test: install
	$(BIN)/pytest -n auto --maxprocesses 4

test-real: install
	$(BIN)/pytest -n auto --maxprocesses 4 -m real_data

test-kills: install
	STEELYARD_TEST_INTERRUPTIONS=42 $(BIN)/pytest -n auto --maxprocesses 4 -rP --show-capture=stdout tests/pipeline/test_interruptions.py

bench: install .venv-peers/installed
	$(BIN)/python -m benchmarks $(NAMES)

.venv-peers/installed: benchmarks/peers/requirements.txt constraints.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check --requirement $< $$(grep ^torch== constraints.txt)
	@touch $@

# mypy finds the folders under their installed names through a link called steelyard.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p .venv/typing && ln -sfn "$(CURDIR)" .venv/typing/steelyard
	cd .venv/typing && ../bin/mypy --config-file steelyard/pyproject.toml $(addprefix steelyard/,$(FOLDERS))

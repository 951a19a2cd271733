PYTHON ?= python3
CONFIG ?= examples/cartpole.toml
SWITCH ?= auto
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup run test test-slow lint p4
.PHONY: up down train-network ping shell capture doctor

setup: $(READY)

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements-dev.txt -e .
	touch $@

run: setup
	$(BIN)/olaf train --config $(CONFIG) $(ARGS)

test: setup
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-slow: setup
	$(BIN)/pytest -m slow $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

p4: setup
	$(BIN)/olaf compile p4src/olaf.p4 -o core/olaf_core/compiled/olaf.json

up: setup
	$(BIN)/olaf network up --config $(CONFIG) --switch $(SWITCH) $(ARGS)

down: setup
	$(BIN)/olaf network down

train-network: setup
	$(BIN)/olaf train --network $(ARGS)

ping: setup
	$(BIN)/olaf network ping

shell: setup
	$(BIN)/olaf network shell $(or $(NODE),h1)

capture: setup
	$(BIN)/olaf network capture $(or $(NODE),s1) -- $(ARGS)

doctor: setup
	$(BIN)/olaf doctor $(ARGS)

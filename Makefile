PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: run test quick lint check fmt docs install

run: install  ## Build the warehouse, the model, the alerts and the report
	$(BIN)/fraud run

test: install  ## Every test
	$(BIN)/pytest -n 2 --dist loadfile

quick: install  ## The tests that need no whole pipeline
	$(BIN)/pytest -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfluff lint sql
	$(BIN)/lint-imports

check: lint test  ## What CI runs

fmt: install  ## Fix what can be fixed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/sqlfluff fix sql

docs: install  ## Regenerate the reference tables
	$(BIN)/python docs/generate.py

install: $(UV)
	@$(UV) sync --locked --compile-bytecode --python $(PYTHON)

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

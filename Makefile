PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
ALL_EXTRAS := lightgbm catboost keras spark

.PHONY: run test quick lint check fmt docs wheel install

run: install  ## Build the warehouse, the model, the alerts and the report
	$(BIN)/fraud run

test: EXTRAS = $(ALL_EXTRAS)
test: install  ## Every test
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

quick: EXTRAS = $(ALL_EXTRAS)
quick: install  ## The tests that need no whole pipeline
	$(BIN)/pytest -n 2 -m "not slow"

lint: EXTRAS = $(ALL_EXTRAS)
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

wheel: $(UV)  ## Build it into dist/
	$(UV) build --wheel

install: $(UV)  ## With the optional libraries in EXTRAS; those installed before stay
	@$(UV) sync --locked --inexact --compile-bytecode --python $(PYTHON) $(EXTRAS:%=--extra %)
	@$(BIN)/python -m compileall -q fraud_assets

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WORKERS ?= auto
FLOORS := build/floors
LOCK := requirements.lock
TRINO_HOME ?= build/trino/opt/trino-server
PYTEST := $(BIN)/python -m pytest $(PYTEST_ARGS)
ONLY_PYTHON := not (postgres or spark or trino or clickhouse or browser)
WITH_SERVERS := not (spark or trino or clickhouse)

export DO_NOT_TRACK := 1
# Without bytecode, each start of dbt takes several times as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo lint install test test-floors test-postgres test-spark test-trino test-clickhouse test-browser test-servers bench lock
.NOTPARALLEL:
.DELETE_ON_ERROR:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' Makefile

demo: $(VENV)/.has-duckdb ## Run dbt-bcp on a copy of the sample project
	@$(BIN)/python scripts/demo.py

lint: $(VENV)/.has-dev ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

install: $(VENV)/.has-duckdb $(VENV)/.has-dev $(if $(SERVERS),$(VENV)/.has-postgres) ## Install what `make test` needs into .venv

test: install ## Run the tests that need only Python; SERVERS=1 adds test-servers
	$(PYTEST) -n $(WORKERS) --dist loadfile -m "$(if $(SERVERS),$(WITH_SERVERS),$(ONLY_PYTHON))"

test-postgres: $(VENV)/.has-duckdb $(VENV)/.has-dev $(VENV)/.has-postgres ## Run the PostgreSQL tests
	$(PYTEST) -n auto --dist loadfile -m postgres

test-spark: $(VENV)/.has-duckdb $(VENV)/.has-dev $(VENV)/.has-spark ## Run the Spark tests (slow)
	$(PYTEST) -m spark

test-trino: $(VENV)/.has-duckdb $(VENV)/.has-dev $(VENV)/.has-trino | $(TRINO_HOME) ## Run the Trino tests (slow)
	TRINO_HOME=$(TRINO_HOME) $(PYTEST) -m trino

test-clickhouse: $(VENV)/.has-duckdb $(VENV)/.has-dev $(VENV)/.has-clickhouse ## Run the ClickHouse tests
	$(PYTEST) -m clickhouse

test-browser: $(VENV)/.has-duckdb $(VENV)/.has-dev ## Run the web page's tests in Chromium
	$(PYTEST) -m browser

test-servers: $(VENV)/.has-duckdb $(VENV)/.has-dev $(VENV)/.has-postgres ## Run PostgreSQL's and the web page's tests at once
	$(PYTEST) -n auto --dist loadfile -m "postgres or browser"

test-floors: $(FLOORS)/.installed ## Run the tests with the oldest versions that pyproject.toml allows
	$(FLOORS)/bin/python -m pytest $(PYTEST_ARGS) -n auto --dist loadfile -m "$(ONLY_PYTHON)" \
		--ignore tests/service/test_openapi.py --ignore tests/service/page

# The oldest FastAPI's test client needs an old httpx, which rules out Schemathesis.
$(FLOORS)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(FLOORS)
	sed -n '/^dependencies/,/^]/s/^ *"\([a-z0-9-]*\)>=\([0-9.]*\).*/\1==\2/p' $< > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install --quiet --no-compile -c $(FLOORS)/floors.txt -e ".[duckdb]" \
		filelock "httpx<0.28" hypothesis jsonschema markdown-it-py pytest pytest-xdist
	@touch $@

bench: $(VENV)/.has-duckdb $(VENV)/.has-dev build/colibri/bin/colibri ## Measure speed; PROJECTS names folders of artifacts, ROWS some rows of the table
	$(BIN)/python benchmarks/speed.py --colibri build/colibri/bin/colibri $(PROJECTS) $(if $(ROWS),--rows $(ROWS))
ifndef ROWS
	$(BIN)/python benchmarks/detection.py --repeat 1
	$(BIN)/python benchmarks/why.py
	$(BIN)/python benchmarks/service.py --models 200 --checks 0
endif

# The server alone: it runs on the machine's Java 17.
build/trino/opt/trino-server:
	micromamba create --yes --quiet --prefix $(CURDIR)/build/trino -c conda-forge --no-deps trino-server=434

build/colibri/bin/colibri:
	$(PYTHON) -m venv build/colibri
	build/colibri/bin/python -m pip install --quiet dbt-colibri==0.3.7

lock: ## Bring the lock file in line with pyproject.toml (needs uv)
	uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.10 \
		--no-annotate --custom-compile-command "make lock" --output-file $(LOCK)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra, so that a target installs only what it needs, at the locked versions.
# uv is much faster where there is one; pip always works.
$(VENV)/.has-%: pyproject.toml $(LOCK) | $(BIN)/python
	@echo "Installing dbt-bcp[$*] into $(VENV)"
	@uv pip install --quiet --python $(BIN)/python -c $(LOCK) -e ".[$*]" 2>/dev/null \
		|| $(BIN)/python -m pip install --quiet --no-compile -c $(LOCK) -e ".[$*]"
	@touch $@

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Installs into the environment $(1). CI sets UV, which is faster. Python compiles only what gets imported.
install = $(if $(UV),$(UV) pip install --python $(1),$(1)/bin/pip install --disable-pip-version-check --no-compile) --quiet
INSTALL := $(call install,$(VENV)) --constraint constraints.txt
# More workers than a small machine has cores, because many tests wait.
WORKERS ?= 4
PYTEST := $(BIN)/pytest --quiet --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder

.PHONY: demo scan test test-all clients smoke lint newest-clients bench docs notebooks constraints

demo: $(VENV)/.product
	$(BIN)/mcp-rollcall demo

scan: $(VENV)/.product
	$(BIN)/mcp-rollcall run data $(if $(CONTACT),--contact '$(CONTACT)') $(ARGS)

test: $(VENV)/.test
	$(PYTEST) $(ARGS)

# Also the Python 1.x and TypeScript SDKs, the browser, Dask and the notebooks. Needs Node.js 20, nginx, Chromium, and Arial or Liberation.
test-all: $(VENV)/.all clients .venv-mcp19/.installed
	$(MAKE) test WORKERS=6 ARGS="-m '' $(ARGS)"

# Installs the real clients. Needs Node.js 20.
clients: $(VENV)/.test .venv-mcp1/.installed tests/sdk/node_modules

# The installed package, with no constraints. SMOKE_PYTHON and RESOLUTION (uv's) choose what it runs on.
SMOKE_PYTHON ?= $(PYTHON)
RESOLUTION ?= highest
SMOKE := .venv-smoke-$(RESOLUTION)
smoke:
	$(or $(UV),uv) venv --quiet --clear --python $(SMOKE_PYTHON) $(SMOKE)
	$(or $(UV),uv) pip install --quiet --python $(SMOKE) --resolution $(RESOLUTION) .
	cd $(SMOKE) && bin/mcp-rollcall demo >/dev/null && bin/mcp-rollcall check --json-schema >/dev/null
	cd $(SMOKE) && bin/mcp-rollcall export data/demo/scans/2-later --out dataset
	cd $(SMOKE) && PYTHONTZPATH= bin/mcp-rollcall query 'SELECT started_at FROM scans' dataset

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Where the newest release of each client's major version differs from our outcomes. Needs Node.js.
NEWEST := .venv-newest-clients
newest-clients: $(VENV)/.test
	rm -rf $(NEWEST)
	$(PYTHON) -m venv $(NEWEST)/python-1
	$(PYTHON) -m venv $(NEWEST)/python-2
	$(call install,$(NEWEST)/python-1) 'mcp==1.*'
	$(call install,$(NEWEST)/python-2) 'mcp==2.*'
	npm install --prefix $(NEWEST) --ignore-scripts --no-audit --no-fund \
		@modelcontextprotocol/sdk@1 @modelcontextprotocol/client@2 @ai-sdk/mcp@1 zod
	cp tests/sdk/typescript_client.mjs $(NEWEST)
	@npm list --prefix $(NEWEST); ls -d $(NEWEST)/python-?/lib/*/site-packages/mcp-*
	$(BIN)/python -m tests.support.clients.real --installed $(NEWEST) $(ARGS)

bench: $(VENV)/.test
	$(BIN)/python benchmarks/bench.py $(ARGS)

docs: $(VENV)/.product
	$(BIN)/python docs/generate.py

notebooks: $(VENV)/.all demo
	$(BIN)/mcp-rollcall export data/demo/scans --anonymous --out data/demo-dataset
	$(BIN)/jupyter-execute notebooks/*.ipynb

constraints:
	$(PYTHON) -m venv --clear .venv-fresh
	.venv-fresh/bin/pip install --quiet --editable '.[test,dask,browser,notebooks,consumers,lint]'
	.venv-fresh/bin/pip freeze --exclude-editable > constraints.txt
	rm -r .venv-fresh

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

$(VENV)/.test: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[test]'
	touch $@ $(VENV)/.product

$(VENV)/.all: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[test,dask,browser,notebooks,consumers,lint]'
	touch $@ $(VENV)/.test $(VENV)/.product

.venv-mcp1/.installed:
	$(PYTHON) -m venv $(if $(UV),--without-pip) .venv-mcp1
	$(call install,.venv-mcp1) mcp==1.30.0
	touch $@

# A release that an unknown method crashes, with the anyio under which DELETE does too.
.venv-mcp19/.installed:
	$(PYTHON) -m venv $(if $(UV),--without-pip) .venv-mcp19
	$(call install,.venv-mcp19) mcp==1.9.3 anyio==4.16.0 'pydantic<2.12'
	touch $@

tests/sdk/node_modules: tests/sdk/package.json
	cd tests/sdk && npm install --no-package-lock --no-audit --no-fund
	touch $@

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := -m pytest -q --numprocesses 4

.PHONY: demo test lint test-debian test-newest test-slow test-servers test-package chaos soak bench docs deb clean

demo: $(VENV)/.demo
	@command -v redis-server >/dev/null || .ci/apt-install redis-server
	$(BIN)/resqd demo

test: lint
	@.ci/apt-install --for-tests
	$(BIN)/python $(PYTEST)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# The same suite on Debian's own Python and libraries, which on Debian 12 are the oldest that resqd supports.
test-debian:
	@.ci/apt-install --for-tests
	.ci/debian-venv $(VENV)-debian
	$(VENV)-debian/bin/python $(PYTEST)

# The same suite on the newest Python. conda-forge's builds also lack some calls that Debian's have.
test-newest: $(VENV)-newest/bin/python
	@.ci/apt-install --for-tests
	$(VENV)-newest/bin/python -m pip install --quiet --editable '.[dev]'
	$(VENV)-newest/bin/python $(PYTEST)

# Tests that take long, and job code that uses large libraries, which they install on first use.
test-slow: $(VENV)/.dev
	@.ci/apt-install --for-tests
	$(BIN)/python -m pytest -q tests/slow

test-servers: $(VENV)/.dev
	.ci/test-servers $(BIN)/python $(PYTEST)

test-package: $(VENV)/.dev deb
	$(BIN)/python -m pytest -q tests/package

chaos: $(VENV)/.dev
	$(BIN)/python -m tests.chaos $(ARGS)

soak: $(VENV)/.dev
	$(BIN)/python -m tests.chaos.soak $(ARGS)

bench: $(VENV)/.dev
	$(BIN)/python -m compileall -q resqd
	$(BIN)/python -m tests.bench $(ARGS)

docs: $(VENV)/.dev
	$(BIN)/python -m resqd.reference markdown > docs/configuration.md

deb:
	.ci/build-deb

clean:
	rm -rf $(VENV) $(VENV)-debian $(VENV)-newest build dist *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || .ci/apt-install python3-venv
	$(PYTHON) -m venv $(VENV)

$(VENV)-newest/bin/python:
	micromamba create --yes --quiet --channel conda-forge --prefix $(CURDIR)/$(VENV)-newest python=3.14 pip

$(VENV)/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[web]'
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

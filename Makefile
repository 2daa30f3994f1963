PYTHON ?= python3
# `interpreted` installs the checkout in place, which suits editing it.
BUILD ?= compiled
# `real` runs the compatibility tests on the real Redis and ZooKeeper.
TARGET ?= ours
# Passed on to the program behind a target.
ARGS ?=

.DEFAULT_GOAL := run
# The sizes of the long checks. `make test` runs a sample of each.
simulate: export SEEDS ?= 1000
fuzz: export FUZZ_CASES ?= 1000000
drill: export DRILL_SECONDS ?= 1200

BIN := .venv/bin
INSTALLED := .venv/$(BUILD)
PACKAGES := servers cluster_redis mini_zk
SOURCES := $(shell find $(PACKAGES) -type f -not -name '*.pyc')
INSTALL_compiled := '.[dev]'
INSTALL_interpreted := --editable '.[dev]'
# This import mode leaves the checkout off the path, so that the tests meet what was installed.
PYTEST := $(BIN)/pytest --import-mode=importlib --numprocesses=auto --maxprocesses=4
PEERS := $(or $(MINISERVERS_PEERS),$(HOME)/.cache/miniservers/peers)
UPSTREAM_REDIS := PATH="$(PEERS)/redis/bin:$$PATH" $(BIN)/python tools/upstream/redis_suites.py \
	--server $(BIN)/cluster-redis --failures

.PHONY: run install test lint peers test-peers compat upstream bench simulate fuzz drill clean

run: install
	$(BIN)/miniservers up $(ARGS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py $(if $(filter compiled,$(BUILD)),$(SOURCES))
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	rm -rf build .venv/compiled .venv/interpreted
	@echo "Installing the $(BUILD) build; compiling takes two or three minutes."
	$(BIN)/pip install --quiet --disable-pip-version-check $(INSTALL_$(BUILD))
	$(if $(filter interpreted,$(BUILD)),$(BIN)/python -m compileall -q $(PACKAGES))
	rm -rf build miniservers.egg-info
	touch $@

test: install
	$(PYTEST) -m 'not peers' $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

peers:
	tools/install-peers

test-peers: install
	$(PYTEST) -m peers $(ARGS)

compat: install
	$(PYTEST) compat_tests -m 'not peers' $(if $(filter real,$(TARGET)),--real-servers) $(ARGS)

upstream: install
	$(UPSTREAM_REDIS) redis-py
	$(UPSTREAM_REDIS) tcl
	$(UPSTREAM_REDIS) redis-py-cluster
	$(BIN)/python tools/upstream/kazoo_suite.py --server $(abspath $(BIN))/mini-zk --failures

bench: install
	$(BIN)/python benchmarks/run.py $(ARGS)

simulate: install
	$(PYTEST) --timeout=0 -m simulation $(ARGS)

fuzz: install
	$(PYTEST) --timeout=0 -m fuzz $(ARGS)

drill: install
	$(PYTEST) --timeout=0 -m 'drill and not peers' -rP $(ARGS)

clean:
	rm -rf .venv build miniservers.egg-info

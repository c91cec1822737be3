# Each target installs what it needs into a cache outside the checkout. It takes Python 3.11 or newer.
PYTHON ?= python3
NODEANCHOR_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/nodeanchor

digest = $(shell { $(1); } | cksum | cut -d ' ' -f 1)
TOOLS := $(NODEANCHOR_CACHE)/tools/$(call digest,cat requirements.txt tests/requirements*.txt; $(PYTHON) -V)
COLLECTIONS := $(NODEANCHOR_CACHE)/checkouts/$(call digest,pwd -P)
COLLECTION := $(COLLECTIONS)/ansible_collections/nodeanchor/identity

export NODEANCHOR_CACHE
export NODEANCHOR_PEERS := $(TOOLS)/peers
export NODEANCHOR_PYTHON38 := $(TOOLS)/python3.8
export ANSIBLE_COLLECTIONS_PATH := $(COLLECTIONS)
export PYTHONPATH := $(COLLECTIONS)
export MYPYPATH := $(COLLECTIONS)
export MYPY_CACHE_DIR := $(COLLECTIONS)/mypy
export RUFF_NO_CACHE := true
# Nothing may fall back to a real cloud or cluster.
export HCLOUD_ENDPOINT := http://127.0.0.1:9/v1
unexport HCLOUD_TOKEN HCLOUD_TOKEN_FILE KUBECONFIG PYTHONDONTWRITEBYTECODE

using = PATH="$(TOOLS)/$(1)/bin:$$PATH"
TEST := $(call using,test)
TEST_TOOLS := $(TOOLS)/test.done $(TOOLS)/peers.done $(NODEANCHOR_PYTHON38) $(COLLECTION)

.PHONY: demo demo-live test lint types unit unit-newest scenarios soak bench
.NOTPARALLEL:

demo: $(TOOLS)/demo.done $(COLLECTION)
	@$(call using,demo) python -m tests.demo

demo-live: $(TEST_TOOLS)
	@$(TEST) python -m tests.demo live

test: lint types unit unit-newest scenarios

lint: $(TEST_TOOLS)
	$(TEST) ruff check .
	$(TEST) ruff format --check .
	$(TEST) ANSIBLE_COLLECTIONS_PATH=$(COLLECTIONS):$(NODEANCHOR_PEERS) ansible-lint --offline

types: $(TEST_TOOLS)
	cd $(COLLECTIONS) && $(TEST) mypy --config-file "$(CURDIR)/pyproject.toml" -p ansible_collections.nodeanchor.identity.plugins
	$(TEST) mypy -p tests.lab -p tests.demo -p tests.benchmarks -m tests.toolchain

unit: $(TEST_TOOLS)
	$(TEST) pytest -q -n 2 --dist loadgroup

unit-newest: $(TEST_TOOLS) $(TOOLS)/newest.done
	$(call using,newest) pytest -q -n 2 --dist loadgroup

scenarios: $(TEST_TOOLS)
	$(TEST) python -m tests.lab scenarios $(SCENARIOS)

soak: $(TEST_TOOLS)
	$(TEST) pytest -v tests/soak

bench: $(TEST_TOOLS)
	$(TEST) python -m tests.benchmarks $(ROWS)

$(COLLECTION):
	@mkdir -p $(@D) && ln -sfn "$(CURDIR)" $@

$(TOOLS)/demo.done:
	@echo "Installing Ansible into $(TOOLS)/demo"
	@$(PYTHON) -m venv $(TOOLS)/demo
	@$(TOOLS)/demo/bin/pip install -q "ansible-core>=2.19" jmespath
	@touch $@

$(TOOLS)/test.done:
	$(PYTHON) -m venv $(TOOLS)/test
	$(TOOLS)/test/bin/pip install -q -r tests/requirements.txt -r tests/requirements-lint.txt "ansible-core~=2.19.0"
	touch $@

$(TOOLS)/newest.done: | $(TOOLS)/test.done
	"$$($(TOOLS)/test/bin/python tests/toolchain.py 3.13 $(TOOLS))" -m venv $(TOOLS)/newest
	$(TOOLS)/newest/bin/pip install -q -r tests/requirements.txt
	touch $@

$(NODEANCHOR_PYTHON38): | $(TOOLS)/test.done
	ln -sfn "$$($(TOOLS)/test/bin/python tests/toolchain.py 3.8 $(TOOLS))" $@

# The official Hetzner and Kubernetes collections, to compare with. They come bundled in this package.
$(TOOLS)/peers.done: | $(TOOLS)/test.done
	$(TOOLS)/test/bin/pip install -q --no-deps --no-compile --ignore-requires-python --target $(NODEANCHOR_PEERS) ansible==15.0.0
	touch $@

# Each target installs the packages that it needs (scripts/packages.txt), with sudo if you are not root.
PYTHON := /usr/bin/python3
INSTALL := scripts/install-packages
NPM_KIT := scripts/install-npm-kit

# The targets share one apt and one build folder. Ninja uses every core by itself.
.NOTPARALLEL:
.PHONY: build package demo bench screenshot fuzz mutate lint format clean
.PHONY: cedar-reference microvm-guest mcp-kit e2b-kit
.PHONY: test test-unit test-e2e test-tiers test-clients test-guest test-cluster test-fresh

build:
	@$(INSTALL) build
	@cmake --preset release --log-level=WARNING >/dev/null
	cmake --build --preset release --target programs

package: build
	@$(INSTALL) package
	scripts/package

demo: build
	@$(INSTALL) lab
	@PYTHONPATH=tests $(PYTHON) -B examples/invoice-analysis/demo.py $(DEMO_FLAGS)

test: test-unit test-e2e

test-unit: build
	cmake --build --preset release --target unit_tests
	ctest --preset release
	@cmake --preset sanitize --log-level=WARNING >/dev/null
	cmake --build --preset sanitize --target unit_tests
	ctest --preset sanitize

# What the tests and the benchmark compare src/rules with. It is fetched before the lab cuts the network off.
cedar-reference: build
	@$(INSTALL) lab test
	cmake --build --preset release --target rules_driver
	$(NPM_KIT) tests/rules build/cedar-reference

# The official MCP clients and servers.
mcp-kit:
	@$(INSTALL) lab test
	scripts/install-mcp-kit

# The official E2B SDKs, and matplotlib.
e2b-kit:
	@$(INSTALL) lab test e2b
	scripts/install-e2b-kit

# The guest for the microvm tier's tests, whose kernel is fetched before the lab too. `guest check` fails without KVM.
microvm-guest: export SANDBOXCTL_HOME := $(CURDIR)/build/microvm-state
microvm-guest: export SANDBOXCTL_GUEST := $(CURDIR)/build/microvm-guest
microvm-guest: build
	@$(INSTALL) microvm
	build/bin/sandboxctl guest check --json 2>/dev/null | grep kernel || build/bin/sandboxctl guest prepare

test-e2e: build cedar-reference microvm-guest mcp-kit e2b-kit
	@$(INSTALL) lab test gvisor package
	$(PYTHON) -m pytest -q -m 'not heavy' $(PYTEST_FLAGS)

test-tiers: build microvm-guest
	@$(INSTALL) lab test gvisor
	$(PYTHON) -m pytest -q -m 'tiers and not heavy' --all-tiers $(PYTEST_FLAGS)

test-clients: build microvm-guest
	@$(INSTALL) lab test clients package
	scripts/install-mcp-kit --node-22
	$(NPM_KIT) tests/clients build/clients
	$(PYTHON) -m pytest -q -m heavy $(PYTEST_FLAGS)

bench: build cedar-reference mcp-kit microvm-guest
	@$(INSTALL) lab bench gvisor
	cmake --build --preset release --target history_bench
	$(NPM_KIT) bench/srt build/srt
	PYTHONPATH=tests $(PYTHON) -m bench $(BENCH_FLAGS)

test-guest: build
	@$(INSTALL) guest
	tests/guest/run tests/guest/core-tests $(PYTEST_FLAGS)

test-cluster: build
	@$(INSTALL) lab test gvisor cluster
	scripts/install-cluster-kit
	$(PYTHON) -m pytest -q --cluster $(PYTEST_FLAGS)

SUITE := trixie
test-fresh:
	@$(INSTALL) fresh
	scripts/test-fresh $(SUITE)

screenshot: build
	@$(INSTALL) lab test screenshot
	scripts/screenshot

fuzz:
	@$(INSTALL) build fuzz
	@cmake --preset fuzz --log-level=WARNING >/dev/null
	cmake --build --preset fuzz --target fuzzer
	fuzz/run $(FUZZ_TARGETS)

mutate:
	@$(INSTALL) build lab
	PYTHONPATH=tests $(PYTHON) -B -m mutation $(MUTATIONS)

lint:
	@$(INSTALL) build lab lint
	@cmake --preset release --log-level=WARNING >/dev/null
	cmake --build --preset release --target filters
	$(NPM_KIT) scripts/eslint build/eslint
	cp scripts/eslint/config.js build/eslint
	scripts/lint

format:
	@$(INSTALL) lint
	find src tests fuzz -name '*.cc' -o -name '*.h' | xargs clang-format-19 -i

clean:
	rm -rf build

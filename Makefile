PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint check clean test-system

run: .venv/installed
	$(BIN)/edge run

test: .venv/installed-dev
	$(BIN)/pytest -n 2

SYSTEM_TOOLS := ansible-core debian-archive-keyring e2fsprogs iproute2 mmdebstrap openssh-client \
	procps qemu-system-x86 qemu-user-static qemu-utils shellcheck

# As root, on an x86-64 Debian. The guest has one process to itself, and the other tests share one.
test-system: .venv/installed-dev
	apt-get -qq update
	DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends $(SYSTEM_TOOLS)
	$(BIN)/pytest tests/system -n 2 --dist loadfile --durations 10

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

clean:
	rm -rf .venv* build dist *.egg-info

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

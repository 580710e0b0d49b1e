PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint check bench clean test-system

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

# LoadGen has no wheel for the Pi, where that one comparison is left out.
bench: .venv/installed
	-$(BIN)/pip install --quiet --only-binary :all: mlcommons-loadgen
	$(BIN)/python benchmarks/all.py $(if $(DATA),--data $(DATA)) $(ONLY)

clean:
	rm -rf .venv* build dist *.egg-info

.PHONY: test-workshop
test-workshop: .venv-workshop/installed
	.venv-workshop/bin/pytest tests/workshop

# PyTorch comes first, as no other package may choose its build.
.venv-workshop/installed: setup.cfg
	$(PYTHON) -m venv .venv-workshop
	.venv-workshop/bin/pip install --quiet torch==2.13.0
	.venv-workshop/bin/pip install --quiet torchvision==0.28.0 hypothesis pytest --editable '.[workshop,yolo]'
	echo "import runpy; runpy.run_path('$(CURDIR)/tests/workshop/torchvision_pairing.py')" \
		> $$(echo .venv-workshop/lib/python3*/site-packages)/torchvision_pairing.pth
	touch $@

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

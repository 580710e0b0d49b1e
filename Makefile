PYTHON ?= python3
WORKERS ?= 3  # many tests wait on a clock, so two cores keep three busy
BIN := .venv/bin

# The folder of apt's picamera2, on a Pi. It loads only beside the system's numpy, which is too old
# for the versions in constraints.txt.
PICAMERA2 := $(shell $(PYTHON) -c 'import importlib.util as u; \
	found = u.find_spec("picamera2"); print(*found.submodule_search_locations if found else [])')
ifeq ($(PICAMERA2),)
PINS := --constraint constraints.txt
else
VENV_OPTIONS := --system-site-packages
PINS := numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')
endif
INSTALL := $(BIN)/pip install --quiet $(PINS)
WORKSHOP_INSTALL := .venv-workshop/bin/pip install --quiet --constraint constraints-workshop.txt

.PHONY: run test lint check bench clean test-system

run: .venv/installed
	$(BIN)/edge run

test: .venv/installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist worksteal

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
	-$(INSTALL) --only-binary :all: mlcommons-loadgen
	$(INSTALL) pyperf
	$(BIN)/python benchmarks/all.py $(if $(DATA),--data $(DATA)) $(ONLY)

clean:
	rm -rf .venv* build dist *.egg-info

.PHONY: workshop test-workshop
# On Linux, the usual PyTorch brings gigabytes of CUDA. With its CPU build in place, pip keeps that.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
EXTRAS ?= workshop

workshop:
	$(PYTHON) -m venv .venv-workshop
	$(WORKSHOP_INSTALL) --no-deps --index-url $(TORCH_INDEX) torch torchvision
	$(WORKSHOP_INSTALL) --editable '.[$(EXTRAS)]'
	@echo 'Installed. Next: . .venv-workshop/bin/activate'

test-workshop: .venv-workshop/installed
	.venv-workshop/bin/pytest tests/workshop

# PyTorch comes first, as no other package may choose its build.
.venv-workshop/installed: setup.cfg constraints-workshop.txt
	$(PYTHON) -m venv .venv-workshop
	$(WORKSHOP_INSTALL) torch
	$(WORKSHOP_INSTALL) torchvision hypothesis pytest --editable '.[workshop,yolo]'
	echo "import runpy; runpy.run_path('$(CURDIR)/tests/workshop/torchvision_pairing.py')" \
		> $$(echo .venv-workshop/lib/python3*/site-packages)/torchvision_pairing.pth
	touch $@

.venv/installed: setup.cfg constraints.txt $(PICAMERA2)
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --no-deps pnnx  # its program converts ONNX without the PyTorch that it asks for
	touch $@

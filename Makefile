PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadfile

# JAX's CUDA 13 build needs driver 580 and compute capability 7.5 on every card; others get CUDA 12.
CUDA := $(shell nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null \
	| awk -F, '/^[0-9]/ { print ($$1 + 0 >= 580 && $$2 + 0 >= 7.5) ? 13 : 12 }' | sort | head -1)

.PHONY: paper test test-all test-gpu lint bench reference examples docs

paper: $(VENV)/.installed
	$(BIN)/python -m experiments.paper

test: $(VENV)/.installed-dev
	JAX_PLATFORMS=cpu $(PYTEST) -m "not (slow or ci)"

test-all: $(VENV)/.installed-dev
	JAX_PLATFORMS=cpu $(PYTEST) --real-compiler

test-gpu: $(VENV)/.installed-dev
	$(BIN)/python -c "import jax; print(jax.devices('gpu'))"
	$(PYTEST) --real-compiler

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(if $(CUDA),$(INSTALL) cupy-cuda$(CUDA)x)
	$(BIN)/python -m compileall -q jaxsemi
	$(BIN)/python -m experiments.benchmarks $(ONLY)

reference: $(VENV)/.installed
	$(BIN)/python docs/reference.py

examples: $(VENV)/.installed-dev
	JAX_PLATFORMS=cpu $(BIN)/python docs/examples.py $(ONLY)
	JAX_PLATFORMS=cpu $(BIN)/python docs/gallery.py $(ONLY)

docs: $(VENV)/.installed-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir site/.doctrees docs site
	@echo "Open site/index.html"

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable ".$(if $(CUDA),[cuda$(CUDA)])"
	@touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) --group $*
	@touch $@

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python .venv -c constraints.txt

.PHONY: setup demo test lint lock bench gpu-check gpu-check-full

setup: .venv/.setup

demo: setup
	$(BIN)/python -m dart_vtg.sample_clip demo.mp4
	$(BIN)/dart-vtg ground demo.mp4 "a cat looks at the camera" "a rocket stands on its launch pad" "a whale jumps out of the sea"
	# The paper's method, on each path. It takes the language model's word, and a CPU's is often wrong.
	$(BIN)/dart-vtg ground demo.mp4 "a rocket stands on its launch pad" --method paper --route fast
	$(BIN)/dart-vtg ground demo.mp4 "a rocket stands on its launch pad" --method paper --route slow

# Most tests wait on one process at a time, so two files run at once, on a thread each.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra test --no-annotate --no-header pyproject.toml -o constraints.txt

bench: .venv/.test
	$(BIN)/python -m bench.speed $(ARGS)

# Installs nothing: it runs on the GPU machine's own Python.
gpu-check:
	PYTHONPATH=kernels:engine:.:$$PYTHONPATH $(PYTHON) -m bench.gpu.check $(ARGS)

gpu-check-full: .venv/.test
	$(BIN)/python -m bench.gpu.check_full $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.setup: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) -e ".[demo]"
	touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) -e ".[test]"
	touch $@ .venv/.setup

# Every target sets up .venv first. `make train ARGS="seed=1"` passes keys on to gpusim.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TREE := build/lint
READY := $(VENV)/.installed

.PHONY: train test test-learning lint docs bench results peers gpu-check install

train: $(READY)
	$(BIN)/gpusim train task=go1_flat $(ARGS)

# The workers share the cores, so idle threads must sleep rather than spin. Tests start many
# processes, which need the bytecode even where Python is told not to write it.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/python -m pytest -n 2
test: $(READY)
	$(BIN)/python -m compileall -q gpusim tasks benchmarks
	$(PYTEST) -m "not learning" --dist loadfile --no-loadscope-reorder $(ARGS)

test-learning: $(READY)
	$(PYTEST) -m learning --dist worksteal $(ARGS)

# mypy and import-linter don't follow setuptools' folder mapping, so they get the installed layout.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TREE) && mkdir -p $(TREE) && cp -r gpusim $(TREE) && cp -r benchmarks conf tasks $(TREE)/gpusim
	cd $(TREE) && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --cache-dir ../mypy gpusim
	cd $(TREE) && $(abspath $(BIN))/lint-imports ../../pyproject.toml --no-cache

# Writes docs/reference from the code, and then the site. A broken link is an error.
docs: $(READY)
	PYTHONPATH=docs $(BIN)/python -m generate
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning docs build/docs

bench: $(READY)
	$(BIN)/gpusim bench bench=fps $(ARGS)

results: $(READY)
	$(BIN)/gpusim bench bench=results page=docs jobs=2 $(ARGS)

# mjlab pins older releases of MuJoCo and rsl-rl, so it gets an environment of its own.
peers: $(READY)
	$(BIN)/python -m pip install --quiet -c constraints.txt -r requirements-peers.txt
	$(PYTHON) -m venv $(VENV)/mjlab
	$(VENV)/mjlab/bin/python -m pip install --quiet -c constraints.txt mjlab==1.6.0

gpu-check: $(READY)
	$(BIN)/gpusim bench bench=gpu_check $(ARGS)

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev,codecs,collada,export,gym,menagerie,mjwarp,mjx,play,sb3,serve,slurm,wandb]"
	touch $@

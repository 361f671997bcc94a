PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# One environment per framework, since they cannot share one.
RESTRIDE_FRAMEWORKS ?= $(CURDIR)/.frameworks
export RESTRIDE_FRAMEWORKS
FRAMEWORKS := $(addprefix $(RESTRIDE_FRAMEWORKS)/,paddlepaddle mindspore tensorflow-cpu)
CPP := $(shell find csrc checks -name '*.cpp' -o -name '*.h') csrc/python/frame_slots.c

# Every target that `make help` lists.
.PHONY: help format $(filter-out wheelhouse,$(shell sed -n 's/^\([a-z0-9-]*\):.*\#\#.*/\1/p' Makefile))

help:
	@grep -E '^[a-z0-9-]+:.*##' Makefile | sed -E 's/:.*## /\t/' | expand -t 18

run: $(VENV)/.restride  ## set up, then time real work beside NumPy
	$(BIN)/python examples/tour.py

test: $(VENV)/.restride $(VENV)/.test  ## set up, then run the tests
	$(BIN)/python -m pytest -n 2

test-browser: $(VENV)/.restride $(VENV)/.test $(VENV)/.browser  ## the figures in Chromium
	$(BIN)/python -m pytest checks/browser

lint: $(VENV)/.restride $(VENV)/.test $(VENV)/.lint  ## ruff, mypy --strict, import-linter and clang-format
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(CPP)

format: $(VENV)/.lint
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CPP)

bench: $(VENV)/.restride $(VENV)/.test $(FRAMEWORKS)  ## speed against the peers and the copy limit
	$(BIN)/python -m bench $(ARGS)

bench-beside: $(VENV)/.restride $(VENV)/.test  ## the workloads and small calls beside COMMIT=
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m bench.beside $(COMMIT) $(ARGS)

bench-assemble: $(VENV)/.restride  ## ConcatBuffer against collecting and concatenating
	$(BIN)/python -m bench.assemble $(ARGS)

bench-files: $(VENV)/.restride $(VENV)/.test  ## 4 GiB files (12 GiB of disk and of memory), and Dask
	$(BIN)/python -m bench.files $(ARGS)

bench-convert: $(VENV)/.restride $(VENV)/.test  ## an 8 GiB checkpoint (16 GiB of disk, 14 of memory)
	$(BIN)/python -m bench.convert $(ARGS)

wheelhouse:  ## fetch the build tools, to carry to a machine with no network
	$(PYTHON) -m pip download --quiet --dest $@ scikit-build-core nanobind

# With $(PYTHON)'s own torch and Triton, which stay as they are. Needs no network after `make wheelhouse`.
bench-gpu: | wheelhouse  ## the workloads on a CUDA device
	$(PYTHON) -m pip install --quiet --no-index --upgrade --target build/gpu-tools \
		--find-links wheelhouse scikit-build-core nanobind
	PYTHONPATH=$(CURDIR)/build/gpu-tools $(PYTHON) -m pip install --quiet --no-index --upgrade \
		--target build/gpu --no-build-isolation --no-deps .
	PYTHONPATH=build/gpu $(PYTHON) -m bench.gpu $(ARGS)

test-ascend: $(VENV)/.restride $(VENV)/.test $(RESTRIDE_FRAMEWORKS)/triton-ascend  ## lower for Ascend
	$(BIN)/python -m pytest -s checks/ascend

test-cuda: $(VENV)/.restride $(VENV)/.test  ## compiled kernels in an emulator, and the launcher
	$(PIP) cupy-cuda13x
	$(BIN)/python -m pytest checks/cuda

test-files: $(VENV)/.restride $(VENV)/.test $(addprefix $(RESTRIDE_FRAMEWORKS)/,mindspore zarr-2)  ## rewritten files in their own readers
	$(PIP) transformers
	$(BIN)/python -m pytest checks/files

test-recipes: $(VENV)/.restride $(VENV)/.test $(addprefix $(RESTRIDE_FRAMEWORKS)/,census paddlepaddle)  ## examples/recipes on real models
	$(BIN)/python -m pytest -s checks/recipes

docs: $(VENV)/.restride $(VENV)/.docs  ## build the manual into site/
	$(BIN)/restride pages -o docs/reference
	$(BIN)/mkdocs build --strict

test-translate: $(VENV)/.restride $(VENV)/.test $(FRAMEWORKS) $(RESTRIDE_FRAMEWORKS)/census  ## translate on timm's and transformers' statements
	$(RESTRIDE_FRAMEWORKS)/census/bin/python -m checks.port.harvest build/harvest.jsonl
	$(BIN)/python -m checks.port.translate_harvest build/harvest.jsonl

test-check: $(VENV)/.restride $(VENV)/.test $(FRAMEWORKS) $(RESTRIDE_FRAMEWORKS)/census  ## check --fix on timm's and transformers' statements
	$(RESTRIDE_FRAMEWORKS)/census/bin/python -m checks.port.harvest build/harvest.jsonl
	$(BIN)/python -m checks.port.check_harvest build/harvest.jsonl

test-check-timm: $(VENV)/.restride $(VENV)/.test $(RESTRIDE_FRAMEWORKS)/census  ## check --fix on all of timm: its time, and the same outputs
	$(BIN)/python -m checks.port.check_timm

test-frameworks: $(VENV)/.restride $(VENV)/.test $(FRAMEWORKS)  ## against the real frameworks
	$(BIN)/python -m checks.dialects.live
	$(BIN)/python -m pytest checks/tensors checks/port

test-compilers: $(VENV)/.restride $(VENV)/.test $(VENV)/.onnx $(RESTRIDE_FRAMEWORKS)/tensorflow-cpu  ## ONNX, Inductor and tf.function
	$(BIN)/python -m pytest checks/compilers checks/tensors -k 'compilers or tensorflow'

test-operators: $(VENV)/.restride $(VENV)/.test $(VENV)/.onnx $(VENV)/.opinfo  ## ONNX's node tests and torch's OpInfo samples
	$(BIN)/python -m pytest checks/operators

test-numpy: $(VENV)/.restride $(VENV)/.test $(VENV)/.numpy-suite  ## NumPy's own tests, on its dialect
	$(BIN)/python -m pytest checks/numpy_suite

gallery: $(VENV)/.restride $(VENV)/.test  ## redraw the manual's figures
	$(BIN)/python docs/gallery/generate.py

records: $(VENV)/.restride $(VENV)/.test $(FRAMEWORKS)  ## record the frameworks' answers afresh
	$(BIN)/python -m checks.dialects.record
	$(BIN)/python -m checks.port.observe

test-native: $(VENV)/.restride  ## the core alone, under the three sanitizers
	$(BIN)/python -m checks.native.run address thread

test-sanitizers: $(VENV)/.restride $(VENV)/.test  ## the property tests under ASan and UBSan
	$(BIN)/python -m checks.native.module

test-avx512: $(VENV)/.restride  ## the AVX-512 kernels on any x86, emulated by SIMDe
	$(BIN)/python -m checks.native.run avx512

test-aarch64: $(VENV)/.restride  ## cross-compile the core, and run it under qemu-user
	$(BIN)/python -m checks.native.run aarch64

test-large: $(VENV)/.restride $(VENV)/.test  ## past 2**32 elements (10 GiB), and a million calls
	$(BIN)/python -m pytest checks/large

test-windows: $(VENV)/.build $(VENV)/.cross  ## a Windows wheel, its main job and the tests, under Wine
	$(BIN)/python -m checks.packages.windows $(ARGS)

test-macos: $(VENV)/.build $(VENV)/.cross  ## compile the core for macOS; nothing is run
	$(BIN)/python -m checks.packages.cross

test-versions: $(VENV)/.build  ## the tests with the oldest Python and NumPy, and the newest with torch
	$(BIN)/python -m checks.packages.versions $(ARGS)

test-packages: $(VENV)/.build  ## the sdist, a wheel and a git install, with GCC and Clang
	$(BIN)/python -m checks.packages.run $(PYTHONS)

fuzz: $(VENV)/.restride $(VENV)/.test  ## large chains on every kernel, small ones, fused programs and expressions
	$(PIP) atheris
	$(BIN)/python -m checks.fuzz.kernels
	$(BIN)/python -m checks.fuzz.planner
	$(BIN)/python -m checks.fuzz.programs
	$(BIN)/python -m checks.fuzz.arithmetic
	$(BIN)/python -m checks.fuzz.expressions

census: $(RESTRIDE_FRAMEWORKS)/census  ## fuse on other packages' functions and models
	$</bin/pip install --quiet --config-settings build-dir=build/census .
	$</bin/python -m checks.census.equal
	$</bin/python -m checks.census.models
	$</bin/python -m checks.census.opinfo
	$</bin/python -m checks.census.speed
	$</bin/python -m checks.census.pipelines

$(VENV)/.pip:
	$(PYTHON) -m venv $(VENV)
	$(PIP) 'pip>=25.1'
	touch $@

$(addprefix $(VENV)/.,build cross lint docs test onnx browser numpy-suite opinfo): $(VENV)/.%: pyproject.toml | $(VENV)/.pip
	$(PIP) --group $*
	touch $@

$(VENV)/.restride: $(VENV)/.build CMakeLists.txt $(filter csrc/%,$(CPP))
	PATH="$(abspath $(BIN)):$$PATH" $(PIP) --no-build-isolation --editable .
	touch $@

# The versions of the recorded answers.
paddlepaddle := 3.3.1
mindspore := 2.10.0
tensorflow-cpu := 2.22.0
$(FRAMEWORKS):
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet $(@F)==$($(@F)) || { rm -r $@; false; }

$(RESTRIDE_FRAMEWORKS)/zarr-2:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet 'zarr==2.18.*' 'numcodecs<0.16' || { rm -r $@; false; }

$(RESTRIDE_FRAMEWORKS)/triton-ascend:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet -r checks/ascend/requirements.txt || { rm -r $@; false; }

$(RESTRIDE_FRAMEWORKS)/census: checks/census/requirements.txt
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet -r $< || { rm -r $@; false; }
	touch $@

# Shortcuts over CMake's presets. Each target installs what it needs: Debian packages, and Python ones into $(VENV).

VENV ?= .venv
JOBS ?= $(shell nproc)
CLASSICS ?= .cache/models
MODELS ?= $(CLASSICS)
DIST ?= dist
SEEDS ?= build/seeds
SECONDS ?= 1200
GPUS ?= cuda opencl
FILES ?= $(shell git ls-files --cached --others --exclude-standard)

PYTHON := $(abspath $(VENV))/bin/python
BUILD_PACKAGES := g++ cmake ninja-build ccache pkg-config python3-dev python3-venv libcli11-dev libfmt-dev libhwy-dev \
                  libprotozero-dev libstb-dev libxxhash-dev libzip-dev nlohmann-json3-dev zlib1g-dev
TEST_PACKAGES := chromium dpkg-dev espeak-ng file git graphviz libgtest-dev mold ocl-icd-opencl-dev pocl-opencl-icd
ARM_PACKAGES := g++-aarch64-linux-gnu qemu-user libfmt-dev:arm64 libgomp1:arm64 libgtest-dev:arm64 \
                libstb-dev:arm64 libzip-dev:arm64 zlib1g-dev:arm64
LINT_PACKAGES := clang-format-19 clang-tidy-19
C_FILES = $(wildcard $(filter %.c %.cpp %.h %.hpp,$(FILES)))
PYTHON_FILES = $(wildcard $(filter %.py %.pyi,$(FILES)))

FUZZED := onnx tflite package timings input
fuzzer = $(if $(filter timings input,$(1)),$(1),model)
copies = $(if $(filter onnx tflite,$(1)),6,100)

configure = cmake --preset $(1) --log-level=WARNING -DPython_EXECUTABLE=$(PYTHON) --no-warn-unused-cli
build = $(call configure,$(1)) && cmake --build --preset $(1) --parallel $(JOBS)

.PHONY: help demo release dev wheel deb deb-arm test test-sanitize test-damage test-threads test-arm test-wheel test-ray \
        test-models test-gpu fuzz lint format bench bench-converting bench-serving bench-overhead bench-profile \
        bench-programs bench-tuning bench-scale classics programs build-packages test-packages

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16

demo: release ## Classify a handwritten digit
	build/release/proa run demo/digits.onnx -i image=demo/seven.png --top 3 --labels demo/labels.txt

release: $(VENV)/has-build ## Build the library, the command line and the Python package in build/release
	$(call build,release)

dev: $(VENV)/has-test test-packages ## Build them and the tests in build/dev
	$(call build,dev)

wheel: $(VENV)/has-wheel ## Make an sdist, and from it a wheel that holds the libraries it needs, in dist
	$(PYTHON) -m build --outdir $(DIST) .
	PATH=$(dir $(PYTHON)):$$PATH auditwheel repair --wheel-dir $(DIST) $(DIST)/proa-*-linux_*.whl \
	  --exclude 'libcuda.*' --exclude 'libnvrtc.*' --exclude 'libOpenCL.*'
	rm $(DIST)/proa-*-linux_*.whl

deb: release ## Make a Debian package in dist
	@scripts/install-packages.sh dpkg-dev file
	cd build/release && cpack -B $(abspath $(DIST))

deb-arm: build-packages ## The same, cross-built for 64-bit Arm
	@scripts/install-packages.sh dpkg-dev file $(ARM_PACKAGES)
	$(call build,arm-release)
	cd build/arm-release && cpack -B $(abspath $(DIST))

test: dev ## Run the C, C++ and Python tests
	ctest --preset dev --parallel $(JOBS)
	PYTHONPATH=build/dev/python $(PYTHON) -m pytest -p seeds --seeds $(SEEDS) $(ARGS)

test-sanitize: test-packages ## Run the C and C++ tests under ASan and UBSan
	$(call build,sanitize)
	ctest --preset sanitize --parallel $(JOBS)

test-damage: test-sanitize ## Feed damaged copies of the files that `make test` left in build/seeds to the readers
	$(foreach kind,$(FUZZED),(cd build/sanitize && tests/fuzz/proa_fuzz_$(call fuzzer,$(kind)) $(call copies,$(kind)) \
	  $(abspath $(SEEDS))/$(kind)) &&) true

fuzz: test-packages ## Fuzz each reader for SECONDS, starting from those files
	@scripts/install-packages.sh clang-19 libclang-rt-19-dev
	$(call build,fuzz)
	$(foreach kind,$(FUZZED),mkdir -p build/fuzz/$(kind) && build/fuzz/tests/fuzz/proa_fuzz_$(call fuzzer,$(kind)) \
	  -max_total_time=$(SECONDS) -artifact_prefix=build/fuzz/ build/fuzz/$(kind) $(SEEDS)/$(kind) &&) true

test-threads: test-packages ## Run the tests of concurrency under ThreadSanitizer
	$(call build,threads)
	ctest --preset threads --parallel $(JOBS)

test-arm: dev ## Cross-build for 64-bit Arm, and run the C++ tests and real models under qemu-user
	@scripts/install-packages.sh $(ARM_PACKAGES)
	$(call build,arm)
	ctest --preset arm --parallel $(JOBS)
	PYTHONPATH=build/dev/python $(PYTHON) -m pytest tests/arm

test-wheel: test-packages ## Install the wheel, and the package from git, and run a model with each
	scripts/test-wheel.sh

test-ray: dev $(VENV)/has-ray ## Run the tests of proa.ray on a local cluster
	PYTHONPATH=$(abspath build/dev/python) $(PYTHON) -m pytest tests/ray $(ARGS)

test-models: release classics programs ## Run the tests on large downloaded models
	CLASSICS=$(CLASSICS) PYTHONPATH=build/release/python $(PYTHON) -m pytest tests/models $(ARGS)

test-gpu: dev ## Run the tests that need a GPU; GPUS="opencl" tests only that back end
	PROA_TEST_GPUS="$(GPUS)" PYTHONPATH=build/dev/python $(PYTHON) -m pytest tests/python/gpu_test.py \
	  tests/python/cuda_tensors_test.py tests/python/random_graphs_test.py $(ARGS)

lint: $(VENV)/has-lint test-packages ## Check formatting, clang-tidy, ruff and mypy; FILES="..." checks only those
	@scripts/install-packages.sh $(LINT_PACKAGES)
	@$(call configure,dev) >/dev/null
	@echo clang-format; echo $(C_FILES) | xargs -r clang-format-19 --dry-run --Werror
	@echo ruff; echo $(PYTHON_FILES) | xargs -r $(PYTHON) -m ruff format --check
	@echo $(PYTHON_FILES) | xargs -r $(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	@echo clang-tidy; $(PYTHON) scripts/tidy.py build/dev $(JOBS) $(C_FILES)

format: $(VENV)/has-lint ## Format the code
	@scripts/install-packages.sh $(LINT_PACKAGES)
	@echo $(C_FILES) | xargs -r clang-format-19 -i
	@echo $(PYTHON_FILES) | xargs -r $(PYTHON) -m ruff format

bench: release $(if $(filter $(CLASSICS),$(MODELS)),classics) ## Time Proa beside its peers: MODELS=FOLDER ARGS=--help
	$(PYTHON) -m pip install --quiet --upgrade --group bench
	PYTHONPATH=build/release/python $(PYTHON) -m bench $(MODELS) $(ARGS)

bench-converting: release classics $(VENV)/has-converting ## The same beside ncnn and MNN, on what they convert
	PYTHONPATH=build/release/python $(PYTHON) -m bench $(MODELS) --engines proa ncnn mnn $(ARGS)

bench-serving: release classics $(VENV)/has-bench ## Time concurrent clients, batches and changing shapes beside the peers
	PYTHONPATH=build/release/python $(PYTHON) -m bench.serving $(CLASSICS) $(ARGS)

bench-overhead: release $(VENV)/has-bench ## Time one call, and what a new input shape adds
	PYTHONPATH=build/release/python $(PYTHON) -m bench.overhead

bench-profile: release $(if $(filter $(CLASSICS),$(MODELS)),classics) ## Check that profiles add up: MODELS=FOLDER
	PYTHONPATH=build/release/python $(PYTHON) -m bench.profile_accuracy $(MODELS) $(ARGS)

bench-programs: release programs ## Time unchanged programs from PyPI on their own runtime and on proa.compat
	PYTHONPATH=build/release/python $(PYTHON) -m bench.programs

bench-tuning: release $(if $(filter $(CLASSICS),$(MODELS)),classics) $(VENV)/has-bench ## Time tuned plans beside the default ones: MODELS=FOLDER
	PYTHONPATH=build/release/python $(PYTHON) -m bench.tuning $(MODELS) $(ARGS)

bench-scale: test-packages release $(VENV)/has-bench ## Time loading and scheduling graphs of up to 100,000 nodes
	PYTHONPATH=build/release/python $(PYTHON) -m bench.scale

programs: $(VENV)/has-programs
	@$(PYTHON) -m pip install --quiet --no-deps basic-pitch

classics: $(VENV)/has-export ## Export ResNet, MobileNet, MiniLM and others (installs PyTorch and TensorFlow)
	$(PYTHON) -m bench.export_classics $(CLASSICS)

build-packages:
	@scripts/install-packages.sh $(BUILD_PACKAGES)

test-packages: build-packages
	@scripts/install-packages.sh $(TEST_PACKAGES)

# One of pyproject.toml's dependency groups.
$(VENV)/has-%: pyproject.toml | build-packages
	@echo "Installing the Python packages of the group '$*' into $(VENV)"
	@test -x $(PYTHON) || python3 -m venv $(VENV)
	@$(PYTHON) -m pip install --quiet 'pip>=25.1'
	@$(PYTHON) -m pip install --quiet --group $*
	@touch $@

# The front door. CMake does the building; each target here first installs what it lacks.
#
#   make            the library and build/qmill
#   make demo       quantize, compare and time a small trained model
#   make test       all of test-c, test-sanitize, test-interop and lint
#   make test-torch test the operator library and qmill.torch in PyTorch, a download of gigabytes
#   make test-vendors run all of tests/vendors; `make test` has its quick part
#   make test-cross build for Windows and Arm, and run that under Wine and QEMU
#   make test-docs  run the examples in the docs that build or download, and test the Debian package
#   make test-faults fail every allocation of the tests that `make test` samples
#   make test-threads run sessions and quantizers side by side under ThreadSanitizer
#   make coverage   line coverage of src/ over the tests; it fails under 90%
#   make fuzz       run each of FUZZERS (all, by default) for FUZZ_SECONDS of processor time
#   make format     rewrite the C and the Python in the project's style
#   make install    install under PREFIX
#   make wheel      a self-contained wheel and an sdist, in build/dist/
#   make deb        a Debian package, in build/dist/
#   make clean      remove build/, but keep the models and Python environments in .cache/
#   make models     fetch ResNet-18 and ResNet-50 into .cache/models/
#   make bench      speed and cost against ONNX Runtime and OpenVINO, operators, huge graphs
#   make accuracy   accuracy beside ONNX Runtime, NNCF and PPQ; top-1, 4-bit weights and budgets
#   make targets    each target's accuracy, against plain min-max
#   make modes      the dynamic and weight-only modes, against ONNX Runtime
#   make survey     18 real models of all kinds, against ONNX Runtime's quantizer
#
# ARGS goes to the benchmarks, as in: make bench ARGS="resnet18 --threads 4"

PREFIX ?= /usr/local
PYTHON ?= python3
JOBS ?= $(shell nproc)
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 1200

BUILD_PACKAGES := gcc libc6-dev cmake ninja-build pkg-config libprotobuf-c-dev \
    protobuf-c-compiler libyaml-dev libjansson-dev libjpeg-dev libpng-dev \
    libzip-dev
TEST_PACKAGES := libcmocka-dev libsimde-dev clang-format clang-tidy g++ espeak-ng \
    gcc-arm-none-eabi clang qemu-system-arm ccache dpkg-dev file git groff-base locales \
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
CROSS_PACKAGES := gcc-mingw-w64-x86-64-win32 wine wine64 gcc-arm-linux-gnueabihf \
    libc6-dev-armhf-cross
FUZZ_PACKAGES := clang libclang-rt-dev llvm libcmocka-dev ccache
NEED := scripts/install_packages.sh

TEST_ENV := .cache/venv-test
WHEEL_ENV := .cache/venv-wheel
BENCH_ENV := .cache/venv-bench
VENDORS := .cache/vendors
SIMULATORS := .cache/aimet/ready .cache/rknn/ready
AKIDA_ENV := .cache/venv-akida
EXECUTORCH := .cache/executorch
TORCHAO := .cache/torchao
COVERED := build/coverage
TRANSFORMERS := detr_resnet50 distilbert gpt2 vit_b16 whisper_tiny_encoder
TIMED_MODELS := minilm vit_b16 \
    $(addprefix untrained_,mobilenet_v2 mobilenet_v3_large efficientnet_b0 shufflenet_v2_x1_0)
C_FILES = $(shell find include src tests examples bench -name '*.[ch]' -o -name '*.cpp')

export QMILL := $(CURDIR)/build/qmill
# With paths relative to this, the builds that the tests make with pip find their objects in ccache.
export CCACHE_BASEDIR ?= $(CURDIR)

.PHONY: wheel deb test-docs test-faults test-threads coverage fuzz
.PHONY: all demo install clean test test-build test-c test-sanitize test-interop test-torch lint \
    test-cross test-vendors format models bench accuracy targets modes survey
# Targets share build/ and apt's lock, and a benchmark needs the machine to itself.
.NOTPARALLEL:

# $(call build,FOLDER,CMAKE_OPTIONS)
define build
cmake -G Ninja -B $(1) --log-level=WARNING $(2)
cmake --build $(1) --parallel $(JOBS)
endef

# $(call ctest,FOLDER)
ctest = cd $(1) && ctest --output-on-failure --no-tests=error --parallel $(JOBS)

all:
	@$(NEED) $(BUILD_PACKAGES)
	$(call build,build,-DQMILL_TESTS=OFF -DQMILL_WERROR=OFF -DCMAKE_INSTALL_PREFIX="$(PREFIX)")

demo: all
	@$(NEED) python3 dataset-fashion-mnist
	$(PYTHON) examples/demo/fashion_mnist.py build/demo
	@echo
	build/qmill quantize examples/demo/model.onnx \
	    --calib build/demo/calib.npy -o build/demo/int8.onnx
	@echo
	build/qmill compare examples/demo/model.onnx build/demo/int8.onnx \
	    --data build/demo/eval.npy --labels build/demo/labels.txt
	@echo
	build/qmill bench examples/demo/model.onnx
	@echo
	build/qmill bench build/demo/int8.onnx

install: all
	cmake --install build
	@[ -n "$(DESTDIR)" ] || [ ! -w /etc/ld.so.cache ] || ldconfig

wheel: $(WHEEL_ENV)/ready
	@$(NEED) $(BUILD_PACKAGES)
	$(WHEEL_ENV)/bin/python scripts/build_wheel.py build/dist

deb: all
	@$(NEED) dpkg-dev file
	cpack --config build/CPackConfig.cmake -B build/dist
	@rm -r build/dist/_CPack_Packages

clean:
	rm -rf build

test: test-c test-sanitize test-interop lint

test-build:
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	$(call build,build,-DQMILL_TESTS=ON -DQMILL_WERROR=ON -DCMAKE_C_COMPILER_LAUNCHER=ccache)

test-c: test-build
	$(call ctest,build)

test-sanitize:
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	$(call build,build/sanitize,-DQMILL_TESTS=ON -DQMILL_WERROR=ON -DQMILL_SANITIZE=ON)
	$(call ctest,build/sanitize)

test-faults: test-build
	QMILL_EVERY_ALLOCATION=1 build/tests/test_faults_allocations

test-threads:
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	cmake -G Ninja -B build/threads --log-level=WARNING -DQMILL_TESTS=ON -DCMAKE_BUILD_TYPE=None \
	    -DCMAKE_C_FLAGS="-O1 -g1 -fsanitize=thread"
	cmake --build build/threads --parallel $(JOBS) --target test_faults_side_by_side test_base_threads
	$(call ctest,build/threads) -R 'side_by_side|threads'

# The tests that are left out make builds of their own, which would not be counted.
coverage: export QMILL := $(CURDIR)/$(COVERED)/qmill
coverage: export LLVM_PROFILE_FILE := $(CURDIR)/$(COVERED)/profiles/%m.profraw
coverage: $(TEST_ENV)/ready $(EXECUTORCH)/bridge.so $(VENDORS)/ready
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES) $(FUZZ_PACKAGES)
	$(call build,$(COVERED),-DQMILL_TESTS=ON -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None \
	    -DCMAKE_C_FLAGS="-O1 -fprofile-instr-generate -fcoverage-mapping")
	rm -rf $(COVERED)/profiles
	$(call ctest,$(COVERED))
	$(TEST_ENV)/bin/pytest --numprocesses $(JOBS) --dist loadfile -m "not slow" \
	    $(addprefix --ignore=tests/,builds docs oplib/test_installed.py oplib/test_for_size.py) \
	    $(addprefix --ignore=tests/scripts/,test_install.py test_wheel.py)
	llvm-profdata merge --sparse -o $(COVERED)/all.profdata $(COVERED)/profiles
	llvm-cov export --format=lcov --instr-profile=$(COVERED)/all.profdata $(QMILL) \
	    --object=$(COVERED)/libqmill.so --object=$(COVERED)/libqmill_ops.so >$(COVERED)/all.lcov
	$(PYTHON) scripts/check_coverage.py <$(COVERED)/all.lcov

test-interop: test-build $(TEST_ENV)/ready $(EXECUTORCH)/bridge.so $(VENDORS)/ready
	$(TEST_ENV)/bin/pytest --numprocesses $(JOBS) --dist loadfile -m "not slow"

test-vendors: all models $(VENDORS)/ready $(SIMULATORS) $(AKIDA_ENV)/ready
	$(TEST_ENV)/bin/pytest --numprocesses $(JOBS) tests/vendors tests/interop/test_targets.py
	$(BENCH_ENV)/bin/pytest tests/vendors/against_qnnpack.py
	PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION=python $(BENCH_ENV)/bin/pytest -W ignore tests/vendors/against_ppq.py
	$(AKIDA_ENV)/bin/pytest -W ignore tests/vendors/against_quantizeml.py

test-torch: all $(TORCHAO)/ready $(EXECUTORCH)/ready
	$(BENCH_ENV)/bin/pytest tests/oplib/against_torch.py
	PYTHONPATH=$(TORCHAO) $(BENCH_ENV)/bin/pytest tests/python/in_torch*.py \
	    tests/docs/in_torch_page.py

test-docs: test-build $(TEST_ENV)/ready $(WHEEL_ENV)/ready .cache/cross/ready
	@$(NEED) gcc-mingw-w64-x86-64-win32
	$(TEST_ENV)/bin/pytest tests/docs tests/scripts -m slow

test-cross: test-build $(TEST_ENV)/ready .cache/cross/ready
	@$(NEED) $(CROSS_PACKAGES)
	$(TEST_ENV)/bin/pytest tests/builds/across_systems.py

fuzz: all $(TEST_ENV)/ready
	@$(NEED) $(BUILD_PACKAGES) $(FUZZ_PACKAGES)
	cmake -G Ninja -B build/fuzz --log-level=WARNING -DQMILL_FUZZ=ON -DCMAKE_C_COMPILER=clang \
	    -DCMAKE_C_COMPILER_LAUNCHER=ccache
	cmake --build build/fuzz --parallel $(JOBS) --target $(addprefix fuzz_,$(FUZZERS))
	$(TEST_ENV)/bin/python tests/fuzz/run.py build/fuzz $(FUZZERS) --seconds $(FUZZ_SECONDS) $(ARGS)

# run-clang-tidy takes those of C_FILES that are compiled for this processor.
lint: test-build $(TEST_ENV)/ready
	@echo clang-format
	@clang-format --dry-run --Werror $(C_FILES)
	@echo clang-tidy
	@run-clang-tidy -quiet -p build -j $(JOBS) $(C_FILES) >build/clang-tidy.log 2>&1 \
	    || { grep -Ev 'clang-tidy.* -p=| generated\.$$' build/clang-tidy.log; false; }
	clang-tidy --quiet src/kernels/arm/*_neon.c -- -Isrc --target=aarch64-linux-gnu \
	    -march=armv8.2-a+dotprod -DQM_NEON_FORMS
	$(TEST_ENV)/bin/ruff check
	$(TEST_ENV)/bin/ruff format --check
	$(TEST_ENV)/bin/mypy
	$(PYTHON) scripts/check_layers.py src

format: $(TEST_ENV)/ready
	@$(NEED) clang-format
	@echo clang-format
	@clang-format -i $(C_FILES)
	$(TEST_ENV)/bin/ruff check --select I --fix
	$(TEST_ENV)/bin/ruff format

models: $(BENCH_ENV)/ready
	$(BENCH_ENV)/bin/python bench/fetch_models.py

bench: all models $(EXECUTORCH)/bridge.so
	@$(NEED) time
	$(BENCH_ENV)/bin/python bench/fetch_models.py $(TIMED_MODELS)
	$(BENCH_ENV)/bin/python bench/speed.py $(ARGS)
	$(BENCH_ENV)/bin/python bench/costs.py
	$(BENCH_ENV)/bin/python bench/operators.py
	$(BENCH_ENV)/bin/python bench/scaling.py
	QMILL_BUILD=build PYTHONPATH=python $(BENCH_ENV)/bin/python bench/python_cost.py

accuracy: all models
	@$(NEED) espeak-ng time
	$(BENCH_ENV)/bin/python bench/fetch_models.py vit_b16 distilbert gpt2 gpt2_decoder
	$(BENCH_ENV)/bin/python bench/accuracy.py $(ARGS)

targets: all models
	$(BENCH_ENV)/bin/python bench/targets.py $(ARGS)

modes: all $(BENCH_ENV)/ready
	$(BENCH_ENV)/bin/python bench/fetch_models.py distilbert minilm gpt2_decoder
	$(BENCH_ENV)/bin/python bench/modes.py $(ARGS)

survey: all $(BENCH_ENV)/ready
	@$(NEED) espeak-ng
	$(BENCH_ENV)/bin/python bench/fetch_models.py $(TRANSFORMERS)
	$(BENCH_ENV)/bin/python bench/survey.py $(ARGS)

$(TEST_ENV)/ready: requirements/wheel.txt
.cache/venv-%/ready: requirements/%.txt requirements/onnx.txt
	@$(NEED) python3-venv
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

$(VENDORS)/ready: requirements/vendors.txt | $(TEST_ENV)/ready
	$(TEST_ENV)/bin/pip install --quiet --no-deps --no-compile --upgrade --target $(@D) \
	    --requirement $<
	@touch $@

$(TORCHAO)/ready: requirements/torchao.txt | $(BENCH_ENV)/ready
	$(BENCH_ENV)/bin/pip install --quiet --no-deps --no-compile --upgrade --target $(@D) \
	    --requirement $<
	@touch $@

# Each simulator has an environment of its own, which borrows PyTorch from that of the benchmarks.
.cache/rknn/ready: PIP_FLAGS := --no-deps
$(SIMULATORS): .cache/%/ready: requirements/%.txt | $(BENCH_ENV)/ready
	$(PYTHON) -m venv $(@D)
	realpath $(BENCH_ENV)/lib/*/site-packages >"$$(echo $(@D)/lib/*/site-packages)/bench.pth"
	$(@D)/bin/pip install --quiet $(PIP_FLAGS) --requirement $<
	@touch $@

.cache/cross/ready: scripts/fetch_cross_libraries.sh
	$< $(@D)
	@touch $@

# Only the wheel's C++ libraries and headers are used, so neither PyTorch nor its Python matters.
$(EXECUTORCH)/ready: requirements/executorch.txt | $(TEST_ENV)/ready
	$(TEST_ENV)/bin/pip install --quiet --no-deps --no-compile --upgrade --python-version 3.11 \
	    --target $(@D) --requirement $<
	@touch $@

$(EXECUTORCH)/bridge.so: bench/executorch_bridge.cpp $(wildcard include/qmill/*.h) $(EXECUTORCH)/ready
	@$(NEED) g++
	$(CXX) -std=c++20 -O1 -shared -fPIC -DC10_USING_CUSTOM_GENERATED_MACROS -o $@ $< -Iinclude \
	    -isystem $(@D)/executorch/include \
	    -isystem $(@D)/executorch/include/executorch/runtime/core/portable_type/c10 \
	    -L$(@D)/executorch/lib -Wl,-rpath,'$$ORIGIN/executorch/lib',--no-as-needed \
	    -lexecutorch -lexecutorch_kernels_quantized

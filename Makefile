# Every target installs what it needs: Debian packages, then .venv.
PYTHON ?= python3
JOBS ?= $(shell nproc)
BIN := .venv/bin
PIP := $(BIN)/pip --disable-pip-version-check

files = $(shell find $(1) -type f \( $(2) \) -not -path '*/__pycache__/*' | sort)
CXX_FILES := $(call files,src tests bench,-name '*.cpp' -o -name '*.h')
PACKAGE_INPUTS := $(CXX_FILES) $(call files,python cmake,-name '*') pyproject.toml $(call files,CMakeLists.txt tests bench,-name CMakeLists.txt)
# These are compiled against torch at run time, so CMake has no command for them.
TORCH_CXX_FILES := src/adapters/torch/shim/shim.cpp bench/empty_callback.cpp
TORCH_INCLUDE = $(shell $(BIN)/python -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])")/include

.PHONY: build demo test lint format bench clean

build: .venv/opscope.stamp

demo: build
	$(BIN)/opscope run --overwrite -o build/demo.opscope examples/train_transformer.py
	$(BIN)/opscope top build/demo.opscope --by name,phase --limit 8

test: build .venv/develop.stamp
	cmake --build build --target opscope_tests
	ctest --test-dir build --output-on-failure --no-tests=error -j $(JOBS)
	$(BIN)/pytest -q -n $(JOBS) --dist worksteal

lint: build .venv/develop.stamp
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	printf '%s\n' $(filter-out $(TORCH_CXX_FILES),$(filter %.cpp,$(CXX_FILES))) | xargs -P $(JOBS) -n 1 $(BIN)/clang-tidy --quiet -p build
	printf '%s\n' $(TORCH_CXX_FILES) | xargs -P $(JOBS) -I {} $(BIN)/clang-tidy --quiet {} -- -std=c++20 -DNDEBUG -isystem $(TORCH_INCLUDE)

format: .venv/develop.stamp
	$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: build .venv/develop.stamp
	scripts/install-system-packages time valgrind
	cmake --build build --target repeat_recording
	$(BIN)/python bench/run.py $(BENCH)

clean:
	rm -rf build .venv

.venv/build.stamp: requirements/build.txt scripts/install-system-packages
	scripts/install-system-packages
	$(PYTHON) -m venv .venv
	$(PIP) install -q -r requirements/build.txt
	touch $@

.venv/develop.stamp: requirements/develop.txt .venv/build.stamp
	$(PIP) install -q -r requirements/build.txt -r requirements/develop.txt
	touch $@

.venv/opscope.stamp: $(PACKAGE_INPUTS) .venv/build.stamp $(if $(wildcard build/build.ninja),,build/build.ninja)
	@echo "Building opscope; the first time takes a few minutes."
	$(PIP) install -q --no-build-isolation --no-deps --no-index --force-reinstall \
	  --config-settings build-dir=build --config-settings cmake.define.OPSCOPE_DEVELOPER=ON .
	touch $@

build/build.ninja: ;

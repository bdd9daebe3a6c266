PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

C_FILES = $(shell find src tests bench -name '*.[ch]')

.PHONY: demo test test-all test-torch test-gpu bench bench-quick bench-gpu wheel fuzz install lint format test-c test-python clean

TESTS = not slow

# Side by side, since each has stretches that use one core.
test: .venv/ready
	$(MAKE) --no-print-directory -j 2 -O TESTS='$(TESTS)' test-python lint test-c

test-all: TESTS =
test-all: test

# What gnaw needs to be built and to run, and then what its tests and linters need too.
.venv/built: apt-packages.txt requirements-build.txt
	.ci/apt-install $$(cat apt-packages.txt)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	pip install --quiet torch==2.13.0 -r requirements-build.txt
	touch $@

.venv/ready: .venv/built apt-packages-dev.txt requirements-dev.txt
	.ci/apt-install $$(cat apt-packages-dev.txt)
	pip install --quiet -r requirements-dev.txt
	touch $@

INSTALL = -m pip install --quiet --no-build-isolation --no-deps .

install: .venv/built
	python $(INSTALL) --config-settings=build-dir=build/release

demo: install
	gnaw run examples/train.py --lr 0.1
	cat gnaw-out/repro.py

build/sanitized/build.ninja: meson.build $(shell find src tests -name meson.build) | .venv/ready
	meson setup --reconfigure build/sanitized -Dtests=true -Dwerror=true -Dbuildtype=debug -Db_sanitize=address,undefined

# ninja would look for make's job server, which is not passed on to it.
test-c: build/sanitized/build.ninja
	MAKEFLAGS= meson test -C build/sanitized --print-errorlogs

PYTEST = -m pytest -q -n auto --maxprocesses 4 --dist loadfile -m '$(TESTS)'

test-python: install .venv/ready
	python $(PYTEST)

# An environment with PyPI's build of a version of torch, which is a CUDA build of about 5 GB.
.PRECIOUS: build/torch-%/ready
build/torch-%/ready: requirements-build.txt requirements-dev.txt | .venv/ready
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'torch===$*' -r requirements-build.txt -r requirements-dev.txt
	touch $@

install-torch-%: build/torch-%/ready
	build/torch-$*/bin/python $(INSTALL) --config-settings=build-dir=build/torch-$*/gnaw

test-torch-%: install-torch-% install
	PATH="$(CURDIR)/build/torch-$*/bin:$$PATH" python $(PYTEST)

test-torch: test-torch-2.11.0 test-torch-2.14.1

GPU_TORCH ?= 2.13.0

test-gpu: install-torch-$(GPU_TORCH)
	tests/gpu/with-gpu build/torch-$(GPU_TORCH)/bin/python -m pytest tests/gpu

bench-gpu: install-torch-$(GPU_TORCH)
	tests/gpu/with-gpu build/torch-$(GPU_TORCH)/bin/python bench/gpu.py

# Hours in all. Each prints the tables of one part of docs/benchmarks.md.
bench: install .venv/ready
	python bench/reduce.py
	python bench/reduce.py --layers 24 --minifier 900
	for name in variants reports workarounds triage healthy overhead training queries memory offload pretrained store graph inputs compare lowering architectures xla_speed modules blame aoti tracing; do \
	  python bench/$$name.py || exit; \
	done
	python bench/architectures.py --iree
	python bench/opinfo.py --plain-code

# The headline figures in under 20 minutes: one case of each kind of failure, where `bench` takes the corpus.
QUICK_CASES = row_update_then_mirror scattered_bias_softmax empty_index_negative_stride restride_sliced_repeat

bench-quick: install .venv/ready
	python bench/reduce.py --layers 24 $(QUICK_CASES)
	python bench/reports.py 'first/round_*' 'first/shadowed_*'
	python bench/queries.py --seeds 1
	python bench/offload.py
	python bench/xla_speed.py

FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600

build/fuzz/build.ninja: | .venv/ready
	CC=clang meson setup build/fuzz -Dtests=true -Dfuzz=true -Dbuildtype=debugoptimized -Db_lundef=false \
	  -Db_sanitize=address,undefined -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'

# An input that fails is left in build/fuzz/, under its target's name.
fuzz: install .venv/ready build/fuzz/build.ninja
	meson compile -C build/fuzz $(FUZZ_TARGETS:%=fuzz_%)
	python tests/fuzz/seeds.py build/fuzz/corpus
	cd build/fuzz && for target in $(FUZZ_TARGETS); do \
	  G_SLICE=always-malloc G_DEBUG=fatal-criticals tests/fuzz/fuzz_$$target corpus/$$target -verbosity=0 \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=20000 -timeout=20 -print_final_stats=1 -artifact_prefix=$$target- || exit; \
	done

lint: build/sanitized/build.ninja
	clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter-out tests/gpu/%,$(filter %.c,$(C_FILES))) | xargs -P $$(nproc) -n 8 clang-tidy --quiet -p build/sanitized
	ruff check
	ruff format --check
	mypy
	PYTHONPATH=python lint-imports --no-cache

format: .venv/ready
	clang-format -i $(C_FILES)
	ruff format
	ruff check --fix

wheel: .venv/ready
	packaging/wheel dist

clean:
	rm -rf build

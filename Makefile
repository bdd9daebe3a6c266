PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

C_FILES = $(shell find src tests bench -name '*.[ch]')

.PHONY: demo test test-all bench wheel fuzz install lint format test-c test-python clean

TESTS = not slow

# Side by side, since each has stretches that use one core.
test: .venv/ready
	$(MAKE) --no-print-directory -j 2 -O TESTS='$(TESTS)' test-python lint test-c

test-all: TESTS =
test-all: test

.venv/ready: apt-packages.txt requirements-dev.txt
	.ci/apt-install $$(cat apt-packages.txt)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	pip install --quiet -r requirements-dev.txt
	touch $@

install: .venv/ready
	pip install --quiet --no-build-isolation --no-deps --config-settings=build-dir=build/release .

demo: install
	gnaw run examples/train.py --lr 0.1
	cat gnaw-out/repro.py

build/sanitized/build.ninja: meson.build $(shell find src tests -name meson.build) | .venv/ready
	meson setup --reconfigure build/sanitized -Dtests=true -Dwerror=true -Dbuildtype=debug -Db_sanitize=address,undefined

# ninja would look for make's job server, which is not passed on to it.
test-c: build/sanitized/build.ninja
	MAKEFLAGS= meson test -C build/sanitized --print-errorlogs

test-python: install
	pytest -q -n auto --maxprocesses 4 --dist loadfile -m '$(TESTS)'

# Hours in all. Each prints the tables of one part of docs/benchmarks.md.
bench: install
	python bench/reduce.py
	python bench/reduce.py --layers 24 --minifier 900
	for name in queries memory pretrained store graph compare lowering blame aoti tracing; do \
	  python bench/$$name.py || exit; \
	done
	python bench/opinfo.py --plain-code

FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600

build/fuzz/build.ninja: | .venv/ready
	CC=clang meson setup build/fuzz -Dtests=true -Dfuzz=true -Dbuildtype=debugoptimized -Db_lundef=false \
	  -Db_sanitize=address,undefined -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'

# An input that fails is left in build/fuzz/, under its target's name.
fuzz: install build/fuzz/build.ninja
	meson compile -C build/fuzz $(FUZZ_TARGETS:%=fuzz_%)
	python tests/fuzz/seeds.py build/fuzz/corpus
	cd build/fuzz && for target in $(FUZZ_TARGETS); do \
	  G_SLICE=always-malloc G_DEBUG=fatal-criticals tests/fuzz/fuzz_$$target corpus/$$target -verbosity=0 \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=20000 -timeout=20 -print_final_stats=1 -artifact_prefix=$$target- || exit; \
	done

lint: build/sanitized/build.ninja
	clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $$(nproc) -n 8 clang-tidy --quiet -p build/sanitized
	ruff check
	ruff format --check
	mypy

format: .venv/ready
	clang-format -i $(C_FILES)
	ruff format
	ruff check --fix

wheel: .venv/ready
	packaging/wheel dist

clean:
	rm -rf build

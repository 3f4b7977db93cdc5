.PHONY: build demo docs format lint setup test test-long test-subgroups test-vendors test-vendors-quick

run := scripts/in-env
folders := include lib python runtime test tools
cxx_files = $(shell find $(folders) -name '*.cpp' -o -name '*.h')

build: setup
	@test -f build/build.ninja || $(run) cmake --preset development
	@$(run) cmake --build build

setup:
	@scripts/setup

demo: build
	@$(run) python examples/demo.py

test: build
	@$(run) python scripts/run_tests.py

test-long: build
	@$(run) python scripts/run_tests.py --long

# lavapipe has subgroups of 4 and of 16 at these widths.
test-subgroups: build
	LP_NATIVE_VECTOR_WIDTH=128 $(run) pytest -q -n 2 -m 'not matrix and not long' test/numerics
	LP_NATIVE_VECTOR_WIDTH=512 $(run) pytest -q -n 2 -m 'not matrix and not long' test/numerics

# Other vendors' compilers, on Mesa's mock devices, which the first run fetches.
test-vendors: build
	@$(run) pytest -q -n 2 -m '' test/vendors

test-vendors-quick: build
	@$(run) pytest -q test/vendors

# clang-tidy reads the build's generated and precompiled headers.
lint: build
	@$(run) clang-format --dry-run -Werror $(cxx_files)
	$(run) ruff format --check
	$(run) ruff check
	$(run) mypy
	$(run) python scripts/run_tidy.py

format: setup
	@$(run) clang-format -i $(cxx_files)
	@$(run) ruff format

docs: setup
	@$(run) scripts/generate-reference docs/reference

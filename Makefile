.PHONY: build setup

setup:
	@scripts/setup

build: setup
	@test -f build/build.ninja || scripts/in-env cmake --preset development
	@scripts/in-env cmake --build build

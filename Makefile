# make run     serve on 127.0.0.1:8788; pass options as ARGS="--port 9000"
# make test    run the tests in two processes; ARGS="-n 0" uses one
# make lint    ruff, import-linter and mypy
# make lock    resolve requirements.lock again
# make pack    rebuild the built-in routing pack from bench/training/routing.jsonl
# make instant   retrain instant's adapter; ARGS names the public data
# make matchers  retrain the filter's adapters from bench/training/fields and bench/training/skills

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$name && break; done)

.PHONY: run test lint lock pack instant matchers install dev

run: install
	$(BIN)/laya-sidecar serve $(ARGS)

test: dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header \
		--no-annotate pyproject.toml --output-file requirements.lock

pack: install
	$(BIN)/laya-sidecar learn bench/training/routing.jsonl --out sidecar/decide/packs/builtin/routing --force \
		--device cpu --precision fp32

instant: install
	$(BIN)/python -m bench.training.instant.train --state .venv/instant.pt $(ARGS)

matchers: install
	$(BIN)/python -m bench.training.matchers multilingual $(ARGS)
	$(BIN)/python -m bench.training.matchers english $(ARGS)

install: .venv/installed
dev: .venv/installed-dev

.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing laya-sidecar into .venv (a few minutes, once)"
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing laya-sidecar and its test tools into .venv (a few minutes, once)"
	$(INSTALL) --editable '.[dev,mlx]'
	@touch $@ .venv/installed

# A fresh Mac has only Python 3.9, so there uv fetches a newer one.
$(BIN)/pip:
ifneq ($(PYTHON),)
	$(PYTHON) -m venv .venv
else
	python3 -m pip install --quiet --target .uv uv || \
		{ echo "Install Python 3.11+ with venv (Debian: apt install python3-venv)"; exit 1; }
	.uv/bin/uv venv --clear --seed --python 3.12 .venv
endif

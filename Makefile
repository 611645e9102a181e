# make run     serve on 127.0.0.1:8788; pass options as ARGS="--port 9000"
# make service   on a Mac, install it outside this folder and run it from every login; takes ARGS
# make verify  compare the published weights with upstream laya, on this machine's devices
# make test    run the tests in two processes; ARGS="-n 0" uses one
# make lint    ruff, import-linter and mypy
# make lock    resolve requirements.lock again
# make pack    rebuild the built-in routing pack; ARGS names the evaluation cases to keep out
# make instant   retrain instant's adapter; ARGS names the public data
# make matchers  retrain the filter's adapters from bench/training/fields and bench/training/skills

BIN := .venv/bin
# launchd may not read Documents, Desktop or Downloads, where a clone often lies.
SERVICE := $(HOME)/.local/lib/laya-sidecar
COMMAND := $(HOME)/.local/bin/laya-sidecar
SOURCES := $(shell find checkpoints padding sidecar -type f ! -name '*.pyc' ! -name '* *')

.PHONY: run service verify test lint lock pack instant matchers install dev

run: install
	$(BIN)/laya-sidecar serve $(ARGS)

service:
	@command -v launchctl >/dev/null || \
		{ echo "This machine has no launchd. See docs/service.md for systemd."; exit 1; }
	@./install.sh "$(SERVICE)"
	@mkdir -p "$(HOME)/.local/bin"
	@[ -e "$(COMMAND)" ] || ln -sf "$(SERVICE)/bin/laya-sidecar" "$(COMMAND)"
	@"$(SERVICE)/bin/laya-sidecar" service install $(ARGS)
	@command -v laya-sidecar >/dev/null || \
		printf '\nTo have the command, add this to ~/.zshrc:\n\n  %s\n' 'export PATH="$$HOME/.local/bin:$$PATH"'

verify: dev
	$(BIN)/python -m bench.verify $(ARGS)

test: dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header \
		--no-annotate pyproject.toml --output-file requirements.lock

pack: dev
	$(BIN)/python -m bench.training.routing $(ARGS)

instant: dev
	$(BIN)/python -m bench.training.instant.train --state .venv/instant.pt $(ARGS)

matchers: dev
	$(BIN)/python -m bench.training.matchers multilingual $(ARGS)
	$(BIN)/python -m bench.training.matchers english $(ARGS)

dev: .venv/installed-dev
install: $(if $(wildcard .venv/installed-dev),dev,.venv/installed)

# A copy, not a link: iCloud hides an editable install's .pth file, and Python then skips it.
.venv/installed: pyproject.toml requirements.lock $(SOURCES)
	@./install.sh .venv
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock
	@./install.sh .venv --editable '.[dev,mlx]'
	@touch $@

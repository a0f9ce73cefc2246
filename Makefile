PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
VENV := .venv/python-$(PYTHON_VERSION)
UV := $(or $(shell command -v uv),$(CURDIR)/.uv/bin/uv)
INSTALL := "$(UV)" pip install --quiet --compile-bytecode --python $(BIN)/python \
	-r requirements.txt -c .ci/constraints.txt
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile
DENO := DENO_NO_UPDATE_CHECK=1 $(BIN)/deno

.PHONY: run test test-fast test-javascript lint extras wheel-check uv

run: .venv/installed
	$(BIN)/fgar app

test: test-javascript
	$(PYTEST)

test-fast: test-javascript
	$(PYTEST) -m "not slow"

test-javascript: .venv/installed-dev
	$(DENO) test --no-check

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(DENO) check fgar/ui tests/javascript
	$(DENO) lint
	$(DENO) fmt --check

extras: .venv/installed
	$(INSTALL) -e '.[cnn,cluster,peers]'

wheel-check: uv
	UV="$(UV)" bash .ci/wheel

# Run outside the checkout: there, pyenv's `python3` fails if it lacks `.python-version`.
uv:
	@test -x "$(UV)" || (cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.uv" \
		&& "$(CURDIR)/.uv/bin/python" -m pip install --only-binary :all: uv) >/dev/null 2>&1 \
		|| { echo "Install uv (https://docs.astral.sh/uv/): $(PYTHON) could not." >&2; exit 1; }

$(VENV): | uv
	@"$(UV)" python find --system >/dev/null 2>&1 || "$(UV)" python install --no-bin >/dev/null 2>&1 \
		|| { echo "Install Python $(PYTHON_VERSION): uv could not find or download it." >&2; exit 1; }
	"$(UV)" venv --quiet --clear --seed .venv
	@touch $@

.venv/installed: pyproject.toml requirements.txt $(VENV) | uv
	$(INSTALL) -e .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.txt .ci/constraints.txt $(VENV) | uv
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/installed

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-quick test-node test-image test-image-python lint bench lock

demo: .venv/.runtime
	@$(BIN)/why-pending demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Without the tests that need a control plane, Helm, PostgreSQL or Prometheus. It fetches none of them.
test-quick: .venv/.dev
	QUICK=true $(BIN)/pytest --numprocesses 2 --dist loadfile -q -rfE

# These two boot a real node in an emulator, and want both cores to themselves.
test-node: .venv/.dev
	$(BIN)/pytest -m guest tests/node/test_failures.py $(if $(RECORD),--record) $(if $(ONLY),-k '$(ONLY)')

test-image: .venv/.dev
	$(BIN)/pytest -m guest tests/node/test_image.py $(if $(ONLY),-k '$(ONLY)')

# TLS differs from one Python to the next, so the tests of the cluster's client run on the image's too.
test-image-python: .venv/.dev
	$$($(BIN)/python -m tests.support.programs image-python) -m venv .venv/image
	.venv/image/bin/pip install -q --no-compile -r requirements.lock -c requirements-dev.lock pytest hypothesis
	.venv/image/bin/python -m pytest tests/cluster/test_access.py tests/cluster/test_api.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# With bytecode, as an installed package has it, even where PYTHONDONTWRITEBYTECODE is set.
bench: .venv/.dev
	$(BIN)/python -m compileall -q bot
	$(BIN)/python -m tools.bench $(if $(NODES),--nodes $(NODES))

# Needs uv.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --extra postgres --extra devices pyproject.toml -o requirements.lock
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --all-extras -c requirements.lock pyproject.toml -o requirements-dev.lock

.venv/.runtime: requirements.lock pyproject.toml deploy/chart/Chart.yaml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "why-pending needs Python 3.11 or later: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.lock -e .
	$(BIN)/python -m compileall -q bot
	@touch $@

.venv/.dev: .venv/.runtime requirements-dev.lock
	$(BIN)/pip install -q -r requirements-dev.lock
	@touch $@

# Needs only Python and make. Where uv is missing, it is installed into .tools/.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin

.PHONY: demo test test-shared lint schemas install extras

demo: install
	$(BIN)/mendflow demo

test: install
	$(BIN)/pytest -n 3

# The tests that need public data sets or a model download. pytest exits with 5 if there are none.
test-shared: extras
	$(BIN)/pytest -m shared || [ $$? -eq 5 ]

lint: extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: install
	$(BIN)/python -m mendflow_services.schemas schemas
	$(BIN)/python -m mendflow_services.permissions infra/nats/users.conf

# --inexact keeps extras that were installed before.
install: $(UV)
	$(UV) sync --frozen --inexact

extras: $(UV)
	$(UV) sync --frozen --inexact --all-extras

# Debian's Python cannot make a venv without python3-venv, but its pip may still be there.
.tools/bin/uv:
	($(PYTHON) -m venv .tools && .tools/bin/python -m pip install --quiet uv) \
	|| $(PYTHON) -m pip install --quiet --upgrade --target .tools uv \
	|| (echo "Cannot install uv. Install it, or Python's venv module (python3-venv)." >&2; exit 1)

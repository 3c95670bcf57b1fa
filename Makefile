# Each target makes its own virtual environment, so Python 3.11 or later and make are all you need.
PYTHON ?= python3

.PHONY: help demo test lint docs clean

help:
	@echo "make demo    run the textbook workflow on simulated data"
	@echo "make test    run the tests"
	@echo "make lint    check style, types and the layers' imports"
	@echo "make docs    build the manual in site/"
	@echo "make clean   remove the environments and what was built"

demo: .venv-demo/ready
	.venv-demo/bin/iwls demo

test: .venv/ready
	.venv/bin/python -m pytest

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/ready
	.venv/bin/mkdocs build --strict

clean:
	rm -rf .venv .venv-demo build dist site

.venv/ready: EXTRA = dev
.venv-demo/ready: EXTRA = plot

# `ready` is written last, so an interrupted install is cleared and made again.
.venv/ready .venv-demo/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("iwls needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[$(EXTRA)]"
	touch $@

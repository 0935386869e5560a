# `make demo` and `make test` need only Python 3.11 or later: they set up everything else in $(VENV).
PYTHON ?= python3
VENV ?= .venv

BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: help install demo test lint spell pytest catalogue docs

help:
	@echo "make demo     a one-minute tour: five classic examples, then a real table and its report"
	@echo "make test     run ruff, mypy, import-linter and pytest (one part: make lint, make spell, make pytest)"
	@echo "make install  only set up $(VENV), with the command at $(BIN)/pusu"
	@echo "make catalogue  after a change to a translated message: update the Chinese .po file and compile it"
	@echo "make docs     after a change to what pusu prints: remake the manual's outputs and pictures from a real run"
	@echo "Add PYTHON=python3.13 or VENV=FOLDER to choose the interpreter or the environment."

install: $(INSTALLED)

demo: $(INSTALLED)
	@PATH="$$(cd "$(BIN)" && pwd):$$PATH" sh examples/tour.sh

test: lint pytest

lint: $(INSTALLED) spell
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

spell: $(INSTALLED)
	$(BIN)/pusu spell check .

pytest: $(INSTALLED)
	$(BIN)/pytest -n auto

catalogue: $(INSTALLED)
	$(BIN)/python scripts/update_catalogue.py

docs: $(INSTALLED)
	$(BIN)/python scripts/draw_pictures.py
	PUSU_UPDATE_DOCS=1 $(BIN)/pytest tests/test_docs.py tests/mail/test_manual.py

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("pusu needs Python 3.11 or later, and $(PYTHON) is %d.%d. Choose another, as in: make demo PYTHON=python3.11" % sys.version_info[:2])'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@echo "Installing pusu and its dependencies in $(VENV). The first time takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[report,sklearn,dask,meaning,serve,dev,lint]"
	@touch $@

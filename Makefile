PYTHON ?= python$(shell cat .python-version)
# More options for every run of pytest, such as: make test PYTEST="-k zip -n 4"
PYTEST ?=

BIN := .venv/bin
QUICK := not slow and not full and not installs
# $(call pytest,ENVIRONMENT,MARKERS). With worksteal, neighbouring tests stay on one worker and
# share their fixtures.
pytest = PATH="$(CURDIR)/$(1)/bin:$$PATH" $(1)/bin/pytest -n 2 --dist worksteal -m "$(2)" $(PYTEST)

.PHONY: demo docs test test-all test-slow test-installs test-lowest

demo: .venv/demo-installed
	$(BIN)/emohevrdb demo demo-data
	$(BIN)/python examples/demo.py demo-data

docs: .venv/dev-installed
	$(BIN)/sphinx-build -W --keep-going -b html docs build/docs

test: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(call pytest,.venv,$(QUICK))

test-all: test test-slow test-installs test-lowest

test-slow: .venv/dev-installed
	$(call pytest,.venv,(slow or full) and not installs)

test-installs: .venv/dev-installed
	$(call pytest,.venv,installs)

test-lowest: .venv-lowest/installed
	.venv-lowest/bin/python tests/lowest_versions.py --check
	$(call pytest,.venv-lowest,$(QUICK))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --no-compile -e ".[torch,transforms]"
	touch $@

# pip picks the PyTorch build that this machine is set up for; uv resolves the rest in seconds.
.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --no-compile uv torch torchvision
	$(BIN)/uv pip install --python $(BIN)/python -e ".[dev]"
	touch $@

# What users install is pinned to its lowest version. Test tools are the newest that fit.
.venv-lowest/installed: pyproject.toml | .venv/dev-installed
	$(BIN)/uv venv --clear --python $(BIN)/python $(@D)
	$(BIN)/python tests/lowest_versions.py > $(@D)/lowest.txt
	$(BIN)/uv pip install --python $(@D) -r $(@D)/lowest.txt -e ".[dev]"
	touch $@

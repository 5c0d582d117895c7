PYTHON ?= python3
BIN := .venv/bin
# uv reads its own list of certificates unless told to use the system's, as pip and a company proxy do.
INSTALL := UV_SYSTEM_CERTS=1 $(BIN)/uv pip install --quiet --compile-bytecode
BENCHMARKS ?= score overhead twins gateway fleet audit console cost detection trust measure

.PHONY: demo test lint test-models test-frameworks test-versions kafka kafka-stop chaos soak bench bench-first-token

demo: .venv/base
	$(BIN)/biasbreaker demo

test: .venv/dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile --durations 10

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-models:
	infra/models/setup.sh
	.venv-models/bin/python -m pytest -m models tests/agents/models tests/agents/test_demo.py tests/agents/study tests/agents/gateway tests/agents/twins

test-frameworks: | $(BIN)/uv
	infra/frameworks/run.sh

test-versions: .venv/dev
	$(BIN)/python -m infra.versions

kafka: .venv/base
	$(BIN)/python -m infra.kafka start

kafka-stop: .venv/base
	$(BIN)/python -m infra.kafka stop

chaos: .venv/dev
	$(BIN)/python -m infra.chaos

soak: .venv/dev
	$(BIN)/python -m infra.soak

# LiteLLM has an environment of its own, because it pins many libraries.
bench-first-token: .venv/dev
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .cache/litellm
	$(INSTALL) --python .cache/litellm/bin/python 'litellm[proxy]'
	$(BIN)/python -m infra.bench.first_token .cache/litellm/bin/litellm

# In an environment of its own, because Quix Streams pins older libraries.
bench: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-bench
	$(INSTALL) --python .venv-bench/bin/python --editable '.[bench,console,gateway]' playwright
	for name in $(BENCHMARKS); do .venv-bench/bin/python -m infra.bench.$$name || exit; done

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/base: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --editable '.[console]'
	touch $@

.venv/dev: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --editable '.[dev]'
	touch $@

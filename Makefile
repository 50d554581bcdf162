PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start hundreds of processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test e2e hardware lint generate previews lock

demo: .venv-demo/installed ## Serve a simulated fleet at http://127.0.0.1:19477/
	.venv-demo/bin/gpuslice demo

test: .venv/tools ## Unit and integration tests
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

e2e: .venv/tools ## Tests against a real kubelet, in private namespaces. Needs root.
	$(BIN)/python -m tests.support.image
	$(BIN)/python -m tests.support.sandbox $(BIN)/pytest tests/e2e $(ARGS)

hardware: export PYTHONPATH := $(CURDIR)/exporter$(if $(PYTHONPATH),:$(PYTHONPATH))
hardware: ## The acceptance run on this machine's GPU. Installs nothing; see docs/hardware.md.
	$(PYTHON) -m gpuslice.hardware $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/tools ## Rewrite every generated file
	$(BIN)/python -m tools.generate

previews: .venv/tools ## Draw the dashboards, on simulated data, into docs/images/. Needs Node.js and Chromium.
	cd tools/preview && { test -d node_modules || npm ci; } && npm run -s build
	$(BIN)/python -m tools.preview.draw

lock: .venv/installed
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra cuda12 --group dev pyproject.toml -o requirements/dev.txt

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -c requirements/dev.txt -e .
	touch $@

.venv/installed: pyproject.toml requirements/dev.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements/dev.txt uv
	$(BIN)/uv pip install -q -p .venv --compile-bytecode -r requirements/dev.txt -e .
	touch $@

.venv/tools: .venv/installed tests/support/programs.py
	$(BIN)/python -m tests.support.programs
	touch $@

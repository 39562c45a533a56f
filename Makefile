PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test lint soak bench

run: .venv/has-run  ## Serve on http://127.0.0.1:8000. Pass options as ARGS="--port 9000".
	$(BIN)/shoal serve $(ARGS)

demo: .venv/has-run  ## Serve with a live, drifting stream.
	$(BIN)/shoal demo $(ARGS)

# The kernels are compiled first, side by side, so that the test processes do not each do it.
test: .venv/has-test  ## Run the tests.
	export NUMBA_BOUNDSCHECK=1; $(BIN)/python -c 'import offline; offline.warm_up()' & \
		$(BIN)/python -c 'import stream_algos; stream_algos.warm_up()'; wait
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: .venv/has-lint  ## Check style, types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/has-test  ## Kill the server and Redis under load, 200 times.
	$(BIN)/python -m tests.faults.soak --rounds 200

bench: .venv/has-bench  ## Time Shoal beside its peers. Needs wrk and redis-server.
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Shoal needs Python 3.11 or later. Name one, as in PYTHON=python3.12.'; exit 1; }
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt \
		--editable '.$(if $(filter run,$*),,[$*])'
	@touch $@

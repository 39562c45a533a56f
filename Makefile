PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
PIP := $(BIN)/python -m pip

.PHONY: run demo kernels kernels-lowest test test-unchecked test-lowest lint soak soak-memory bench

run: .venv/has-run  ## Serve on http://127.0.0.1:8000. Pass options as ARGS="--port 9000".
	$(BIN)/shoal serve $(ARGS)

demo: .venv/has-run  ## Serve with a live, drifting stream.
	$(BIN)/shoal demo $(ARGS)

# The kernels are compiled before the tests, so that the test processes do not each do it.
test kernels: export NUMBA_BOUNDSCHECK ?= 1
kernels: .venv/has-test
	$(BIN)/python -c 'import offline; offline.warm_up()'

test: kernels  ## Run the tests, with bounds checks in the kernels.
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

test-unchecked: export NUMBA_BOUNDSCHECK = 0
test-unchecked: .venv/has-test  ## Run the models' tests on the kernels as production compiles them.
	$(BIN)/python -c 'import stream_algos; stream_algos.warm_up()'
	$(BIN)/pytest --numprocesses 2 --dist worksteal tests/stream_algos $(ARGS)

# The browser, the proxy, the fuzzer and the crash drills take long, and are left to `make test`.
LOWEST_PATHS := tests/stream_algos tests/offline tests/shoal tests/service tests/faults/test_format_1.py tests/faults/test_format_2.py
LOWEST_TESTS := $(LOWEST_PATHS) --ignore tests/service/dashboard --ignore tests/service/api/test_openapi.py
# The oldest pyarrow cannot write the Parquet files that these three cases are made of.
LOWEST_TESTS += -k 'not (v-array2-cells2 or k-array9-cells9 or (past_a_limit and parquet and page))'
# Old libraries call deprecated parts of newer ones, and scikit-learn 1.7.0 warns of many labels.
LOWEST_TESTS += -W ignore::DeprecationWarning -W 'ignore:The number of unique classes'

test-lowest kernels-lowest: export NUMBA_BOUNDSCHECK = 0
test-lowest kernels-lowest: export NUMBA_CACHE_DIR = $(CURDIR)/$(LOWEST)/kernels
kernels-lowest: $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -c 'import stream_algos; stream_algos.warm_up()'

test-lowest: kernels-lowest  ## Test the lowest versions that pyproject.toml admits, unchecked.
	$(LOWEST)/bin/pytest --numprocesses 2 --dist worksteal $(LOWEST_TESTS) $(ARGS)

lint: .venv/has-lint  ## Check style, types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: .venv/has-test  ## Kill the server and Redis under load, 200 times.
	$(BIN)/python -m tests.faults.soak --rounds 200

soak-memory: .venv/has-test  ## Watch the server's memory under mixed traffic and outages, for ten minutes.
	$(BIN)/python -m tests.faults.soak_memory $(ARGS)

bench: .venv/has-bench  ## Time Shoal beside its peers. Needs wrk and redis-server.
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Shoal needs Python 3.11 or later. Name one, as in PYTHON=python3.12.'; exit 1; }
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) install --quiet --constraint constraints.txt --editable '.$(if $(filter run,$*),,[$*])'
	@touch $@

$(BIN)/uv: constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	@touch $@

# Shoal's own dependencies at their lower bounds. The rest keep their pins where those still fit.
$(LOWEST)/pins.txt: pyproject.toml $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) pyproject.toml --no-deps \
		--resolution lowest-direct --output-file $(LOWEST)/bounds.txt
	cp constraints.txt $(LOWEST)/wanted.txt
	$(BIN)/uv pip compile --quiet --python $(LOWEST) pyproject.toml --extra test \
		--constraint $(LOWEST)/bounds.txt --output-file $(LOWEST)/wanted.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --requirement $(LOWEST)/wanted.txt --editable .
	mv $(LOWEST)/wanted.txt $@

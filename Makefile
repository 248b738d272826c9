PYTHON ?= python3
BIN := .venv/bin
OUT ?= runs/quickstart
RECIPE ?= $(if $(DATA),mutual_cpu,$(if $(ARGS),mutual_small))
SOURCE := dialogue_common irrgn_hf dialogue_bert_hf hub_cards dialogue_hf dialogue_cli dialogue_moved.py examples benchmarks corpus

.PHONY: run test test-all docs support-model replies-model test-scatter ablation benchmark

# Rank some replies, and write a report on the sample tickets. With DATA (a MuTual folder) or RECIPE, first train
# the ranker; ARGS are more flags for that.
run: .venv/.base
ifneq ($(RECIPE),)
	$(BIN)/python examples/run_mutual.py "$(RECIPE)" --output_dir "$(OUT)" $(if $(DATA),--data_dir "$(DATA)") $(ARGS)
endif
	$(BIN)/python examples/rank_example.py $(if $(RECIPE),"$(OUT)")
	$(BIN)/dialogue-hf analyze examples/samples/support_export.csv --output runs/report.html

# The tests marked slow are further end-to-end variants of features that the others cover too.
MARKS ?= not slow
test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy $(SOURCE)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "$(MARKS)" $(ARGS)

test-all: .venv/.dev
	$(BIN)/pip install -c constraints.txt -e ".[slow-tests]"
	$(MAKE) test MARKS=

docs: .venv/.base
	$(BIN)/python -m dialogue_cli.reference > docs/command.md

# Trains the Dialogue-BERT in the package on corpus/, and replaces its weights. ARGS are that script's flags.
support-model: .venv/.base
	$(BIN)/pip install -c constraints.txt -e ".[lora]"
	$(BIN)/python -m corpus.train_support $(ARGS)

# Likewise for the IRRGN in the package. It needs topical, taskmaster, star and dbdc3 in data/.
replies-model: .venv/.base
	$(BIN)/pip install -c constraints.txt -e ".[lora]"
	$(BIN)/python -m corpus.train_replies --data data $(ARGS)

# torch-scatter builds from source against the installed torch, which takes about 20 minutes.
test-scatter: .venv/.dev
	$(BIN)/pip install -c constraints.txt setuptools wheel
	$(BIN)/pip install -c constraints.txt --no-build-isolation torch-scatter
	$(BIN)/pytest modeling_tests/irrgn/test_scatter.py

# What each part of IRRGN adds, on a frozen encoder. DATA is as for `run`; ARGS are the flags of benchmarks/ablation.py.
ablation: .venv/.base
	$(BIN)/python -m benchmarks.ablation --vector_dir runs/vectors $(if $(DATA),--data_dir "$(DATA)") $(ARGS)

# Needs data/mutual, data/sgd and data/maia. ARGS are the flags of benchmarks/speed.py.
benchmark: .venv/.base
	$(BIN)/pip install -c constraints.txt -e ".[benchmark]"
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: setup.py constraints.txt | $(BIN)/python
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/.dev: setup.py constraints.txt | $(BIN)/python
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@ .venv/.base

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
COPIES := my-notebooks

# On Linux, PyPI's PyTorch brings 3 GB of CUDA libraries, which only an NVIDIA GPU can use.
# Without one, the CPU build comes from PyTorch's own index. `make TORCH_INDEX=` takes PyPI's.
TORCH_INDEX ?= $(shell [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1 \
	&& echo https://download.pytorch.org/whl/cpu)
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt

.PHONY: run test lint lab benchmark release-code

run: $(READY)
	$(BIN)/python run_all.py $(ARGS)

test: $(READY)
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno lint
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno fmt --check
	$(BIN)/mypy

# JupyterLab saves as it goes, so it opens copies. Its root is here, for their links to docs/.
lab: $(READY)
	@mkdir -p $(COPIES)/assignments
	@for original in $(wildcard notebooks/*.ipynb notebooks/assignments/*.ipynb); do \
		copy="$(COPIES)/$${original#*/}"; \
		if [ ! -e "$$copy" ]; then cp "$$original" "$$copy" || exit; \
		elif [ "$$original" -nt "$$copy" ] && ! cmp -s "$$original" "$$copy"; then \
			echo "Keeping your $$copy. The original is newer; move yours away to get it."; \
		fi; \
	done
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/$(COPIES) $(ARGS)

benchmark: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

# For maintainers: declares that the code, as it is now, gives the scores of the stored runs.
release-code: $(READY)
	$(BIN)/python -c 'from vlnlib.definitions import release; release()'

# The first try for PyTorch needs no network: it finds an installed copy, or pip's --find-links.
$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "Python 3.11 to 3.14 is needed, as in: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	@[ -z "$(TORCH_INDEX)" ] \
		|| $(INSTALL) --no-deps --no-index torch 2>/dev/null \
		|| $(INSTALL) --no-deps --index-url "$(TORCH_INDEX)" --timeout 15 --retries 1 torch \
		|| echo "PyTorch's CPU build could not be fetched, so PyPI's is next: about 3 GB."
	$(INSTALL) --editable ".[dev]"
	touch $@

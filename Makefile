BIN := .venv/bin
# The speed targets are stated for ABB's own meshes, which cannot be shipped. See docs/performance.md.
OFFICIAL := $(wildcard $(SYNTHGEN_TEST_DATA)/irb120/irb120.urdf)
ROBOT ?= $(if $(OFFICIAL),$(OFFICIAL),irb120)

.PHONY: demo check test test-py313 soak lint bench tables system

demo: .venv/.installed
	rm -rf build/demo
	$(BIN)/synthgen render --task fine --n 1000 --out build/demo
	$(BIN)/synthgen preview --task fine --out sheet.png

# The quick tests keep their prepared meshes and textures from one run to the next.
check: lint
	SYNTHGEN_CACHE=.venv/cache $(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Python 3.13 has another Blender, which prefers Vulkan where a driver is installed.
# Other people's robots are left to `make test`: they take long to prepare, and are drawn no differently.
test-py313: .venv-py313/.installed
	scripts/apt-install.sh mesa-vulkan-drivers
	SYNTHGEN_TEST_DATA= SYNTHGEN_CACHE=.venv-py313/cache \
		.venv-py313/bin/pytest tests/render/test_pixels.py tests/render/test_graphics.py

soak: .venv/.installed-dev
	SYNTHGEN_KILLS=200 $(BIN)/pytest tests/farm/test_kills.py -k sigkill

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The first two miss their targets on the machines tried, and must not stop the others.
bench: .venv/.installed-dev
	-$(BIN)/python benchmarks/render.py --robot "$(ROBOT)"
	-$(BIN)/python benchmarks/parts.py
	$(BIN)/python benchmarks/stages.py --robot "$(ROBOT)" --task fine
	$(BIN)/python benchmarks/stages.py --robot "$(ROBOT)" --task coarse
	$(BIN)/python benchmarks/workloads.py --robot "$(ROBOT)"
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/memory.py --robot "$(ROBOT)"
	$(BIN)/python benchmarks/loader.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/path_tracing.py

tables: .venv/.installed-dev
	$(BIN)/python benchmarks/tables.py

system:
	@scripts/system-libraries.sh

$(BIN)/pip:
	scripts/make-venv.sh .venv

.venv/.installed: pyproject.toml | system $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | system $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv-py313/bin/pip:
	scripts/make-venv-py313.sh .venv-py313

.venv-py313/.installed: pyproject.toml | system .venv-py313/bin/pip
	.venv-py313/bin/pip install --quiet --editable . hypothesis psutil pytest yourdfpy
	touch $@

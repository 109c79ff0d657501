# Each target makes its own virtual environment under .venvs and installs the checkout there.
PYTHON ?= python3
ARGS ?=

SOURCES := pyproject.toml meson.build meson.options \
	$(shell find src -type f -not -path '*/__pycache__/*')
EXTRAS := [dask,parquet]
COMMA := ,

.PHONY: demo test lint docs bench compare sanitize portability clean
.SECONDARY:

demo: .venvs/demo/installed
	.venvs/demo/bin/infotide demo $(ARGS)

test: .venvs/test/installed
	.venvs/test/bin/python -m pytest --cov=infotide $(ARGS)

lint: .venvs/lint/installed
	.venvs/lint/bin/ruff check .
	.venvs/lint/bin/ruff format --check .
	PATH="$(CURDIR)/.venvs/lint/bin:$$PATH" cython-lint \
		$(shell find src tests -name '*.pyx' -o -name '*.px[di]')
	.venvs/lint/bin/mypy
	.venvs/lint/bin/lint-imports --no-cache

docs: .venvs/docs/installed
	.venvs/docs/bin/sphinx-build -q -W --keep-going docs build/docs

bench: .venvs/bench/installed
	.venvs/bench/bin/asv machine --yes
	.venvs/bench/bin/asv run --python=same --set-commit-hash $$(git rev-parse HEAD) $(ARGS)

# Settings that would slow the peers' BLAS are dropped. HOLD=avx2 then holds both sides to AVX2.
HOLD_avx2 := INFOTIDE_SIMD=avx2 OPENBLAS_CORETYPE=Haswell FAISS_SIMD_LEVEL=AVX2 \
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=
compare: .venvs/compare/installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(HOLD_$(HOLD)) \
		.venvs/compare/bin/python -m benchmarks.compare $(ARGS)

# Python itself is not built with the sanitizers, so their runtime is loaded first.
# A bounds check that fails inside a nogil kernel cannot raise, and shows only as that warning.
sanitize: .venvs/sanitize/installed
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
	.venvs/sanitize/bin/python -m pytest --capture=sys -q \
		-W error::pytest.PytestUnraisableExceptionWarning $(ARGS)

portability:
	.ci/portability $(ARGS)

clean:
	rm -rf .venvs .asv build dist infotide-demo

.venvs/%/bin/python:
	$(PYTHON) -m venv .venvs/$*
	$@ -m pip install --quiet 'pip>=25.1'

.venvs/build/tools: pyproject.toml | .venvs/build/bin/python
	.venvs/build/bin/python -m pip install --quiet --group build
	touch $@

# The environments share the wheel in build/release. The other builds are for checks.
ENV_clang := CC=clang
FLAGS_emulated := '-Csetup-args=-Dc_args=-include $(CURDIR)/.ci/avx512.h'
FLAGS_generic := -Csetup-args=-Dc_args=-U__SSE2__
FLAGS_checked := $(addprefix -Csetup-args=-D, \
	bounds_checks=true b_sanitize=address$(COMMA)undefined b_lundef=false optimization=1)

build/%/built: $(SOURCES) .venvs/build/tools
	rm -f build/$*/*.whl
	PATH="$(CURDIR)/.venvs/build/bin:$$PATH" $(ENV_$*) python -m pip wheel \
		--no-build-isolation --no-deps -Cbuild-dir=build/$*/meson $(FLAGS_$*) -w build/$* .
	touch $@

# $(call install, build, extras, dependency group)
define install
	$(@D)/bin/python -m pip uninstall --quiet --quiet --yes infotide
	$(@D)/bin/python -m pip install --quiet "$$(ls build/$(1)/*.whl)$(2)" $(addprefix --group ,$(3))
	touch $@
endef

.venvs/sanitize/installed: build/checked/built | .venvs/sanitize/bin/python
	$(call install,checked,$(EXTRAS),test)

.venvs/%/installed: build/release/built | .venvs/%/bin/python
	$(call install,release,$(if $(filter test bench,$*),$(EXTRAS)),$(filter-out demo,$*))

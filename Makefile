# make, make install, make installcheck    build, install and test, as for any extension
# make demo, test, sanitize, bench, lint   set the machine up and use a temporary server
# make dist, deb                           write a package to build/
#
# PG_CONFIG   the PostgreSQL to build for
# NVCC        CUDA's compiler; empty for a build without GPU support
# CUDA_ARCH   the GPUs to build for; -arch=native compiles fastest
# CUDA_CXX    nvcc's host compiler; by default the newest GCC that CUDA 13 accepts
# NO_GPU      the GPU implementation of a build without NVCC; test/native/mock_gpu.c is a mock for tests
# FAULTS      1 for a test build whose calls can be made to fail; see test/native/faults.c
# WERROR      empty to let warnings pass

PG_CONFIG ?= pg_config
TASKS = demo test sanitize bench lint dist deb

ifneq ($(filter $(TASKS),$(MAKECMDGOALS)),)

# These run before PostgreSQL is installed, so they cannot include PGXS.
.PHONY: $(TASKS)
$(TASKS):
	@PG_CONFIG='$(PG_CONFIG)' scripts/$@ $(ARGS)

else

EXTENSION = graphrank
MODULE_big = graphrank
DATA = $(wildcard sql/*.sql)
REGRESS = $(sort $(basename $(notdir $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --load-extension=graphrank --encoding=UTF8 --no-locale
EXTRA_CLEAN = $(wildcard build/objects)

# sudo resets PATH and drops variables, so make install reuses the options of the last build.
ifeq ($(MAKECMDGOALS),install)
-include build/objects/choices.mk
endif
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
CUDA_ARCH ?= -arch=all-major
CUDA_CXX ?= $(firstword $(foreach version,15 14 13 12,$(shell command -v g++-$(version))) g++)
NO_GPU ?= kernels/cuda/stub.c
WERROR ?= -Werror

# Each configuration has its own objects, so that switching never links stale ones.
C_BUILD := build/objects/c-$(firstword $(shell echo '$(NVCC) $(COPT) $(FAULTS)' `$(PG_CONFIG) --version --bindir` | cksum))
CUDA_BUILD := build/objects/cuda-$(firstword $(shell echo '$(CUDA_ARCH) $(CUDA_CXX)' | cksum))

C_SOURCES = $(sort $(shell find src kernels -name '*.c' ! -path 'kernels/cuda/*')) $(if $(NVCC),,$(NO_GPU))
CUDA_SOURCES = $(if $(NVCC),$(sort $(shell find kernels -name '*.cu' -o -name '*_kernels.h')))
OBJS = $(C_SOURCES:%=$(C_BUILD)/%.o) $(CUDA_SOURCES:%=$(CUDA_BUILD)/%.o) $(C_BUILD)/build_id.o

# gnu2x is GCC 13's name for C23. Fused multiply-add is off, because the devices must agree bit for bit.
PG_CPPFLAGS = -Isrc -Ikernels $(if $(NVCC),-DGRAPHRANK_CUDA)
PG_CFLAGS = -std=gnu2x -pthread -ffp-contract=off -fno-math-errno -Wextra -Wno-unused-parameter \
	-Wno-declaration-after-statement -Wno-missing-field-initializers $(WERROR)
NVCC_FLAGS = -ccbin $(CUDA_CXX) -std=c++20 -O3 $(CUDA_ARCH) --fmad=false -lineinfo -Ikernels -DNVTX_DISABLE \
	-Xfatbin=-compress-all -Xcompiler=-fPIC,-Wall,-ffp-contract=off $(if $(WERROR),--Werror=all-warnings)

# The static runtime loads the driver only when asked, so one build serves hosts without a GPU.
CUDA_LIBRARIES = $(shell $(NVCC) -ccbin $(CUDA_CXX) --dryrun -o none none.o 2>&1 | sed -n 's/^.. LIBRARIES=//p')
# The compiler's runtime libraries are static too: they may be newer than those of the target host.
SHLIB_LINK = -pthread -lm -static-libgcc -Wl,--version-script=src/exports.map
SHLIB_LINK += $(if $(NVCC),$(subst ",,$(CUDA_LIBRARIES)) -lcudart_static -ldl -lrt -l:libstdc++.a)

ifdef FAULTS
include test/native/faults.mk
endif

# Nothing here gains from being inlined by the JIT, and CUDA objects have no bitcode.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(C_BUILD)/kernels/%: override CFLAGS += -O3
# Training updates its vectors without locks, by design.
$(C_BUILD)/kernels/algorithms/embed/training_%: override CFLAGS += -fno-sanitize=thread

# The code images that CUDA_ARCH yields, as in "elf90 ptx90". They decide which GPUs are usable.
GPU_IMAGES = $(shell $(NVCC) -ccbin $(CUDA_CXX) $(CUDA_ARCH) --dryrun -c none.cu 2>&1 | grep -Eo 'kind=(elf|ptx),sm=[0-9]+' | sed 's/kind=//; s/,sm=//')
$(CUDA_BUILD)/kernels/cuda/context.cu.o: NVCC_FLAGS += -DGPU_IMAGES='"$(GPU_IMAGES)"'

# $(call require_version,NAME,VERSION,MINIMUM) fails unless VERSION's major number is at least MINIMUM.
require_version = [ '$(firstword $(subst ., ,$2) 0)' -ge $3 ] || { echo 'graphrank needs $1 $3 or later, not "$2"' >&2; exit 1; }

$(OBJS): | check-toolchain
check-toolchain:
	@$(call require_version,PostgreSQL,$(MAJORVERSION),15)
	@$(call require_version,GCC,$(shell $(CC) -dumpversion),13)
	@$(if $(NVCC),$(call require_version,CUDA,$(shell $(NVCC) --version | sed -n 's/.*release \([0-9.]*\).*/\1/p'),13))

$(C_BUILD)/%.o: % Makefile
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c $< -o $@

$(CUDA_BUILD)/%.o: % Makefile
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -x cu -c $< -o $@

# Processes share data only if their build ids, a checksum of the sources and the C flags, are equal.
BUILD_ID_SOURCES := Makefile $(sort $(shell find src kernels -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh'))
$(C_BUILD)/build_id.o: $(BUILD_ID_SOURCES)
	@mkdir -p $(@D)
	@id=$$(echo '$(COPT) $(FAULTS)' | cat - $(BUILD_ID_SOURCES) | sha256sum | cut -c -16) && \
		echo "const __UINT64_TYPE__ BUILD_ID = 0x$$id;" | $(CC) -fPIC -x c -c -o $@ -

$(shlib): src/exports.map build/objects/linked

build/objects/linked: FORCE
	@mkdir -p $(@D)
	@echo $(OBJS) | cmp -s - $@ || { \
		echo $(OBJS) >$@; \
		printf '%s ?= %s\n' NVCC '$(NVCC)' CUDA_ARCH '$(CUDA_ARCH)' CUDA_CXX '$(CUDA_CXX)' >$(@D)/choices.mk; }

.PHONY: FORCE check-toolchain

-include $(OBJS:.o=.d)

endif

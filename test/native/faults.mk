# Wraps the library's calls with test/native/faults.c, and lowers the size limits so that a test can exceed them.
WRAPPED := $(shell sed -n 's/^WRAP[A-Z_]*.\([A-Za-z_0-9]*\).*/\1/p' test/native/faults.c)
C_SOURCES += test/native/faults.c
CUDA_SOURCES += $(if $(NVCC),test/native/faults_kernels.h)
SHLIB_LINK += $(WRAPPED:%=-Wl,--wrap=%)
PG_CPPFLAGS += -DMAX_VERTICES=1000000 -DMAX_ROWS=4000000

$(C_BUILD)/kernels/%: override CPPFLAGS += -include test/native/faults.h
$(C_BUILD)/test/native/mock_gpu.c.o: override CPPFLAGS += -include test/native/faults.h

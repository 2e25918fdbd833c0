# Device code. The library embeds it, and clang builds it when a user's program first needs it.
DEVICE_INCLUDES = kernels/include/assert.h
DEVICE_INCLUDES += kernels/include/gpnpu_descriptor.h
DEVICE_INCLUDES += kernels/include/gpnpu_device.h
DEVICE_INCLUDES += kernels/include/math.h
DEVICE_INCLUDES += kernels/include/stdio.h
DEVICE_INCLUDES += kernels/include/stdlib.h
DEVICE_INCLUDES += kernels/include/string.h

# The sources in kernels/lib are linked into programs that use them.
DEVICE_CODE = kernels/lib/start.s
DEVICE_CODE += kernels/lib/descriptor.c
DEVICE_CODE += kernels/lib/divide.c
DEVICE_CODE += kernels/lib/double.c
DEVICE_CODE += kernels/lib/math.cl
DEVICE_CODE += kernels/lib/matmul.c
DEVICE_CODE += kernels/lib/printf.c
DEVICE_CODE += kernels/lib/string.c
DEVICE_CODE += kernels/lib/system.c

# OpenCL C's built-in functions, which are compiled into the programs that call them.
DEVICE_CODE += kernels/opencl/builtins.h
DEVICE_CODE += kernels/opencl/convert.h
DEVICE_CODE += kernels/opencl/elementary.h
DEVICE_CODE += kernels/opencl/geometric.h
DEVICE_CODE += kernels/opencl/integer.h
DEVICE_CODE += kernels/opencl/math_functions.h
DEVICE_CODE += kernels/opencl/memory.h
DEVICE_CODE += kernels/opencl/overloads.h
DEVICE_CODE += kernels/opencl/pe_instructions.h
DEVICE_CODE += kernels/opencl/relational.h
DEVICE_CODE += kernels/opencl/special.h
DEVICE_CODE += kernels/opencl/trigonometric.h
DEVICE_CODE += kernels/opencl/work_item.h

# For editors and other build systems; `gpnpu cc` uses its own copy.
deviceincludedir = $(pkgdatadir)/include
dist_deviceinclude_HEADERS = $(DEVICE_INCLUDES)

EXTRA_DIST += kernels/embed.sh $(DEVICE_CODE)
CLEANFILES += kernels/embedded.c
nodist_libnpu_la_SOURCES += kernels/embedded.c
kernels/embedded.c: kernels/embed.sh kernels/local.mk $(DEVICE_INCLUDES) $(DEVICE_CODE)
	$(AM_V_GEN)$(MKDIR_P) kernels && \
		$(SHELL) $(srcdir)/kernels/embed.sh npu_device_files $(srcdir) $(DEVICE_INCLUDES) \
		$(DEVICE_CODE) >$@.tmp && mv $@.tmp $@

# Device code. The library embeds it, and clang builds it when a user's program first needs it.
DEVICE_INCLUDES = kernels/include/assert.h
DEVICE_INCLUDES += kernels/include/gpnpu_descriptor.h
DEVICE_INCLUDES += kernels/include/gpnpu_device.h
DEVICE_INCLUDES += kernels/include/math.h
DEVICE_INCLUDES += kernels/include/stdio.h
DEVICE_INCLUDES += kernels/include/stdlib.h
DEVICE_INCLUDES += kernels/include/string.h

# The sources in kernels/lib and kernels/opencl are linked into programs that use them.
DEVICE_CODE = kernels/lib/start.s
DEVICE_CODE += kernels/lib/descriptor.c
DEVICE_CODE += kernels/lib/divide.c
DEVICE_CODE += kernels/lib/double.c
DEVICE_CODE += kernels/lib/printf.c
DEVICE_CODE += kernels/lib/string.c
DEVICE_CODE += kernels/lib/system.c

# For editors and other build systems; `gpnpu cc` uses its own copy.
deviceincludedir = $(pkgdatadir)/include
dist_deviceinclude_HEADERS = $(DEVICE_INCLUDES)

EXTRA_DIST += kernels/embed.sh $(DEVICE_CODE)
CLEANFILES += kernels/embedded.c
nodist_libnpu_la_SOURCES += kernels/embedded.c
kernels/embedded.c: kernels/embed.sh kernels/local.mk $(DEVICE_INCLUDES) $(DEVICE_CODE)
	$(AM_V_GEN)$(MKDIR_P) kernels && \
		$(SHELL) $(srcdir)/kernels/embed.sh $(srcdir) $(DEVICE_INCLUDES) $(DEVICE_CODE) >$@.tmp && \
		mv $@.tmp $@

libnpu_la_SOURCES += api/api.c api/api.h
libnpu_la_SOURCES += api/guard.c api/guard.h
libnpu_la_SOURCES += api/hardware.c api/hardware.h

# The same objects, of which only what gpnpu.h marks is visible.
lib_LTLIBRARIES = libgpnpu.la
libgpnpu_la_SOURCES =
libgpnpu_la_LIBADD = libnpu.la $(LIBDW_LIBS)
libgpnpu_la_LDFLAGS = -version-info 0:0:0
include_HEADERS = include/gpnpu.h
include_HEADERS += include/gpnpu_tiling.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = gpnpu.pc

check_PROGRAMS += tests/unit/api_test
check_PROGRAMS += tests/unit/graph_api_test

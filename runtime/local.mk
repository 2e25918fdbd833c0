libnpu_la_SOURCES += runtime/api.c runtime/api.h
libnpu_la_SOURCES += runtime/binding.c
libnpu_la_SOURCES += runtime/emit.c
libnpu_la_SOURCES += runtime/event_cache.c runtime/event_cache.h
libnpu_la_SOURCES += runtime/executed_macs.c runtime/executed_macs.h
libnpu_la_SOURCES += runtime/execution.h
libnpu_la_SOURCES += runtime/hardware.c runtime/hardware.h
libnpu_la_SOURCES += runtime/inputs.c runtime/inputs.h
libnpu_la_SOURCES += runtime/interpret.c runtime/interpret.h
libnpu_la_SOURCES += runtime/model.c runtime/model.h
libnpu_la_SOURCES += runtime/options.c runtime/options.h
libnpu_la_SOURCES += runtime/plot.c
libnpu_la_SOURCES += runtime/ports.c runtime/ports.h
libnpu_la_SOURCES += runtime/program.c runtime/program.h
libnpu_la_SOURCES += runtime/recall.c runtime/recall.h
libnpu_la_SOURCES += runtime/report.c
libnpu_la_SOURCES += runtime/run.c runtime/run.h
libnpu_la_SOURCES += runtime/run_settings.c runtime/run_settings.h
libnpu_la_SOURCES += runtime/seeded.c runtime/seeded.h
libnpu_la_SOURCES += runtime/selection.c
libnpu_la_SOURCES += runtime/simulate.c
libnpu_la_SOURCES += runtime/store.c runtime/store.h
libnpu_la_SOURCES += runtime/tee.c runtime/tee.h
libnpu_la_SOURCES += runtime/trace.c runtime/trace.h
libnpu_la_SOURCES += runtime/tiling.c runtime/tiling.h
libnpu_la_SOURCES += runtime/watch.c runtime/watch.h
libnpu_la_SOURCES += runtime/what_if.c
libnpu_la_SOURCES += runtime/zoo.c runtime/zoo.h

# The same objects, of which only what gpnpu.h marks is visible.
lib_LTLIBRARIES = libgpnpu.la
libgpnpu_la_SOURCES =
libgpnpu_la_LIBADD = libnpu.la $(LIBDW_LIBS)
libgpnpu_la_LDFLAGS = -version-info 0:0:0
include_HEADERS = runtime/include/gpnpu.h
include_HEADERS += runtime/include/gpnpu_tiling.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = gpnpu.pc

check_PROGRAMS += tests/unit/api_test

libnpu_la_SOURCES += base/arena.c base/arena.h
libnpu_la_SOURCES += base/bytes.c base/bytes.h
libnpu_la_SOURCES += base/clock.h
libnpu_la_SOURCES += base/console.h
libnpu_la_SOURCES += base/contents.c base/contents.h
libnpu_la_SOURCES += base/dtype.c base/dtype.h
libnpu_la_SOURCES += base/elements.c base/elements.h
libnpu_la_SOURCES += base/csv.c base/csv.h
libnpu_la_SOURCES += base/encoding.c base/encoding.h
libnpu_la_SOURCES += base/error.c base/error.h
libnpu_la_SOURCES += base/file.c base/file.h base/file_read.c
libnpu_la_SOURCES += base/format.c base/format.h
libnpu_la_SOURCES += base/half.h
libnpu_la_SOURCES += base/json.h base/json_read.c base/json_write.c
libnpu_la_SOURCES += base/low_bit.c base/low_bit.h
libnpu_la_SOURCES += base/math.h
libnpu_la_SOURCES += base/module.c base/module.h
libnpu_la_SOURCES += base/id_map.c base/id_map.h
libnpu_la_SOURCES += base/names.c base/names.h
libnpu_la_SOURCES += base/npy.c base/npy.h
libnpu_la_SOURCES += base/path.c base/path.h
libnpu_la_SOURCES += base/processors.h
libnpu_la_SOURCES += base/sanitizer.h
libnpu_la_SOURCES += base/scope.c base/scope.h
libnpu_la_SOURCES += base/scratch.c base/scratch.h
libnpu_la_SOURCES += base/simd.c base/simd.h
libnpu_la_SOURCES += base/tensor.h
libnpu_la_SOURCES += base/text.c base/text.h
libnpu_la_SOURCES += base/units.c base/units.h

AM_CPPFLAGS += -DNPU_COMMAND_DIR='"$(bindir)"' -DNPU_MODULE_DIR='"$(pkglibdir)"'
pkglib_LTLIBRARIES =

check_PROGRAMS += tests/unit/bytes_test
check_PROGRAMS += tests/unit/file_test
check_PROGRAMS += tests/unit/tensor_test
EXTRA_DIST += tests/unit/scratch.h

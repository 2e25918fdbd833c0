libnpu_la_SOURCES += object/declaration.c object/declaration.h
libnpu_la_SOURCES += object/elf.h object/elf_layout.h
libnpu_la_SOURCES += object/elf_read.c
libnpu_la_SOURCES += object/elf_write.c
libnpu_la_SOURCES += object/executable.c object/executable.h
libnpu_la_SOURCES += object/kernels.c object/kernels.h
libnpu_la_SOURCES += object/listing.c object/listing.h
libnpu_la_SOURCES += object/lookup.c object/lookup.h
libnpu_la_SOURCES += object/object.c object/object.h
libnpu_la_SOURCES += object/object_listing.c object/object_listing.h
libnpu_la_SOURCES += object/program.c object/program.h
libnpu_la_SOURCES += object/signature.c object/signature.h
libnpu_la_SOURCES += object/source_lines.c object/source_lines.h
libnpu_la_SOURCES += object/state.c object/state.h
libnpu_la_SOURCES += object/trap.c object/trap.h

check_PROGRAMS += tests/unit/elf_test
tests_unit_elf_test_SOURCES = tests/unit/elf_test.c $(GUEST_SUPPORT)

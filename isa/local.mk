libnpu_la_SOURCES += isa/abi.h
libnpu_la_SOURCES += isa/descriptor.c isa/descriptor.h
libnpu_la_SOURCES += isa/descriptor_check.c isa/descriptor_check.h
libnpu_la_SOURCES += isa/descriptor_codec.c isa/descriptor_codec.h
libnpu_la_SOURCES += isa/descriptor_text.c isa/descriptor_text.h
libnpu_la_SOURCES += isa/disassemble.c isa/disassemble.h
libnpu_la_SOURCES += isa/encoding.c isa/encoding.h
libnpu_la_SOURCES += isa/geometry.c isa/geometry.h
libnpu_la_SOURCES += isa/hazards.c isa/hazards.h
libnpu_la_SOURCES += isa/insn.h isa/insns.def
libnpu_la_SOURCES += isa/statements.c isa/statements.h
libnpu_la_SOURCES += isa/table.c isa/table.h
libnpu_la_SOURCES += isa/translate.c isa/translate.h

GUEST_SUPPORT = tests/unit/guest.c tests/unit/guest.h
check_PROGRAMS += tests/unit/insn_test
tests_unit_insn_test_SOURCES = tests/unit/insn_test.c tests/unit/manual.h $(GUEST_SUPPORT)

NAIVE_DATAPATH = tests/unit/naive_datapath.c tests/unit/naive_datapath.h
check_PROGRAMS += tests/unit/descriptor_test
tests_unit_descriptor_test_SOURCES = tests/unit/descriptor_test.c $(NAIVE_DATAPATH)
check_PROGRAMS += tests/unit/geometry_test
tests_unit_geometry_test_SOURCES = tests/unit/geometry_test.c $(NAIVE_DATAPATH)
check_PROGRAMS += tests/unit/hazards_test
tests_unit_hazards_test_SOURCES = tests/unit/hazards_test.c $(EVENT_SUPPORT)

libnpu_la_SOURCES += isa/descriptor.c isa/descriptor.h
libnpu_la_SOURCES += isa/descriptor_check.c isa/descriptor_check.h
libnpu_la_SOURCES += isa/geometry.c isa/geometry.h
libnpu_la_SOURCES += isa/insn.c isa/insn.h isa/insns.def
libnpu_la_SOURCES += isa/program.h
libnpu_la_SOURCES += isa/elf.h
libnpu_la_SOURCES += isa/listing.h
libnpu_la_SOURCES += isa/table.c isa/table.h

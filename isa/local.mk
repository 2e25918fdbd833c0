libnpu_la_SOURCES += isa/descriptor.h
libnpu_la_SOURCES += isa/geometry.c isa/geometry.h
libnpu_la_SOURCES += isa/insn.h
libnpu_la_SOURCES += isa/program.h

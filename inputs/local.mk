libnpu_la_SOURCES += inputs/binding.c
libnpu_la_SOURCES += inputs/inputs.c inputs/inputs.h

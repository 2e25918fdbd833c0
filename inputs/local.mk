libnpu_la_SOURCES += inputs/binding.c
libnpu_la_SOURCES += inputs/data_sets.c inputs/data_sets.h
libnpu_la_SOURCES += inputs/inputs.c inputs/inputs.h

libnpu_la_SOURCES += power/power.h
libnpu_la_SOURCES += power/coefficients.c power/coefficients.h power/coefficients.def
libnpu_la_SOURCES += power/energy.c
libnpu_la_SOURCES += power/model.c

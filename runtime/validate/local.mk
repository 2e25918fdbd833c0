libnpu_la_SOURCES += runtime/validate/compare.c
libnpu_la_SOURCES += runtime/validate/golden.c
libnpu_la_SOURCES += runtime/validate/regions.c
libnpu_la_SOURCES += runtime/validate/report.c
libnpu_la_SOURCES += runtime/validate/validate.c runtime/validate/validation.h

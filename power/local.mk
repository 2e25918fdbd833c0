libnpu_la_SOURCES += power/power.h
libnpu_la_SOURCES += power/coefficients.c power/coefficients.h power/coefficients.def
libnpu_la_SOURCES += power/energy.c
libnpu_la_SOURCES += power/model.c

check_PROGRAMS += tests/unit/power_test
tests_unit_power_test_SOURCES = tests/unit/power_test.c $(EVENT_SUPPORT)

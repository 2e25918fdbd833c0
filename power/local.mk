libnpu_la_SOURCES += power/power.h
libnpu_la_SOURCES += power/coefficients.c power/coefficients.h power/coefficients.def
libnpu_la_SOURCES += power/nodes.def power/system.def
libnpu_la_SOURCES += power/energy.c
libnpu_la_SOURCES += power/idle.c
libnpu_la_SOURCES += power/interface.c power/interface.h
libnpu_la_SOURCES += power/model.c
libnpu_la_SOURCES += power/premium.c power/premium.h

check_PROGRAMS += tests/unit/power_test
tests_unit_power_test_SOURCES = tests/unit/power_test.c $(EVENT_SUPPORT)

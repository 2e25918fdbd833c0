libnpu_la_SOURCES += power/power.h

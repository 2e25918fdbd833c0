libnpu_la_SOURCES += sim/machine.h

libnpu_la_SOURCES += sim/timing.h

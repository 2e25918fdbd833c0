libnpu_la_SOURCES += sim/machine.h
libnpu_la_SOURCES += sim/datapath.h
libnpu_la_SOURCES += sim/host.c sim/host.h

libnpu_la_SOURCES += sim/timing.h

libnpu_la_SOURCES += sim/machine.h
libnpu_la_SOURCES += sim/datapath.h
libnpu_la_SOURCES += sim/host.c sim/host.h

libnpu_la_SOURCES += sim/timing.c sim/timing.h
libnpu_la_SOURCES += sim/activity.h
libnpu_la_SOURCES += sim/bins.c sim/bins.h
libnpu_la_SOURCES += sim/ledger.c sim/ledger.h
libnpu_la_SOURCES += sim/spans.c sim/spans.h
libnpu_la_SOURCES += sim/event_codec.c sim/event_codec.h
libnpu_la_SOURCES += sim/recording.c sim/recording.h
libnpu_la_SOURCES += sim/trace.h sim/trace_format.h
libnpu_la_SOURCES += sim/trace_read.c
libnpu_la_SOURCES += sim/trace_write.c

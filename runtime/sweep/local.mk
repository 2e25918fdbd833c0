libnpu_la_SOURCES += runtime/sweep/grid.c
libnpu_la_SOURCES += runtime/sweep/point.c runtime/sweep/point.h
libnpu_la_SOURCES += runtime/sweep/results.c
libnpu_la_SOURCES += runtime/sweep/sweep.c runtime/sweep/sweep.h
libnpu_la_SOURCES += runtime/sweep/values.c runtime/sweep/values.h
libnpu_la_SOURCES += runtime/sweep/workers.c

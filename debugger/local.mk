libnpu_la_SOURCES += debugger/condition.c debugger/condition.h
libnpu_la_SOURCES += debugger/documents.c debugger/documents.h
libnpu_la_SOURCES += debugger/link.c debugger/link.h
libnpu_la_SOURCES += debugger/monitor.c debugger/monitor.h
libnpu_la_SOURCES += debugger/points.c debugger/points.h
libnpu_la_SOURCES += debugger/server.c debugger/server.h
libnpu_la_SOURCES += debugger/threads.c debugger/threads.h

libnpu_la_SOURCES += compiler/frontend/foreign.c compiler/frontend/foreign.h
libnpu_la_SOURCES += compiler/frontend/open.c compiler/frontend/open.h

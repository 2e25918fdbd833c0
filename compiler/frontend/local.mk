libnpu_la_SOURCES += compiler/frontend/foreign/foreign.c compiler/frontend/foreign/foreign.h
libnpu_la_SOURCES += compiler/frontend/open.c compiler/frontend/open.h

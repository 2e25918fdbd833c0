libnpu_la_SOURCES += compiler/frontend/open.c compiler/frontend/open.h

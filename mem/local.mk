libnpu_la_SOURCES += mem/lrm.c mem/lrm.h
libnpu_la_SOURCES += mem/pages.c mem/pages.h

libnpu_la_SOURCES += mem/external.c mem/external.h
libnpu_la_SOURCES += mem/hazards.c mem/hazards.h
libnpu_la_SOURCES += mem/lrm.c mem/lrm.h
libnpu_la_SOURCES += mem/pages.c mem/pages.h
libnpu_la_SOURCES += mem/channel.c mem/channel.h
libnpu_la_SOURCES += mem/requests.c mem/requests.h

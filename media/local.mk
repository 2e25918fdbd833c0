libnpu_la_SOURCES += media/codec.c
libnpu_la_SOURCES += media/colour.c
libnpu_la_SOURCES += media/geometry.c
libnpu_la_SOURCES += media/graph.c media/graph.h
libnpu_la_SOURCES += media/picture.c media/picture.h

include_HEADERS += include/gpnpu_runtime_media.h

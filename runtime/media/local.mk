libnpu_la_SOURCES += runtime/media/codec.c
libnpu_la_SOURCES += runtime/media/colour.c
libnpu_la_SOURCES += runtime/media/geometry.c
libnpu_la_SOURCES += runtime/media/graph.c runtime/media/graph.h
libnpu_la_SOURCES += runtime/media/picture.c runtime/media/picture.h

include_HEADERS += runtime/include/gpnpu_runtime_media.h

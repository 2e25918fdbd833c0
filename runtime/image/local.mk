libnpu_la_SOURCES += runtime/image/decode.c runtime/image/decoder.h runtime/image/image.h
libnpu_la_SOURCES += runtime/image/jpeg.c
libnpu_la_SOURCES += runtime/image/jpeg_encode.c
libnpu_la_SOURCES += runtime/image/orientation.c
libnpu_la_SOURCES += runtime/image/png.c
libnpu_la_SOURCES += runtime/image/resize.c runtime/image/resize.h
libnpu_la_SOURCES += runtime/image/settings.c
libnpu_la_SOURCES += runtime/image/tensor.c

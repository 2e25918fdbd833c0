libnpu_la_SOURCES += image/decode.c image/decoder.h image/image.h
libnpu_la_SOURCES += image/jpeg.c
libnpu_la_SOURCES += image/jpeg_encode.c
libnpu_la_SOURCES += image/orientation.c
libnpu_la_SOURCES += image/png.c
libnpu_la_SOURCES += image/resize.c image/resize.h
libnpu_la_SOURCES += image/settings.c
libnpu_la_SOURCES += image/tensor.c

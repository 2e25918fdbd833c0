libnpu_la_SOURCES += compiler/zoo/builder.c compiler/zoo/builder.h
libnpu_la_SOURCES += compiler/zoo/layers.c compiler/zoo/layers.h
libnpu_la_SOURCES += compiler/zoo/mobilenet.c
libnpu_la_SOURCES += compiler/zoo/networks.h
libnpu_la_SOURCES += compiler/zoo/resnet.c
libnpu_la_SOURCES += compiler/zoo/zoo.c compiler/zoo/zoo.h

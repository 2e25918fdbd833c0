libnpu_la_SOURCES += compiler/graph/build.c compiler/graph/build.h
libnpu_la_SOURCES += compiler/graph/graph.c compiler/graph/graph.h
libnpu_la_SOURCES += compiler/graph/limits.h
libnpu_la_SOURCES += compiler/graph/node.c compiler/graph/node.h
libnpu_la_SOURCES += compiler/graph/order.c compiler/graph/order.h
libnpu_la_SOURCES += compiler/graph/print.c compiler/graph/print.h
libnpu_la_SOURCES += compiler/graph/shape.c compiler/graph/shape.h
libnpu_la_SOURCES += compiler/graph/verify.c compiler/graph/verify.h

ONNX_GENERATED = compiler/frontend/onnx/onnx.pb-c.c compiler/frontend/onnx/onnx.pb-c.h
nodist_libnpu_la_SOURCES += $(ONNX_GENERATED)
BUILT_SOURCES += $(ONNX_GENERATED)
CLEANFILES += $(ONNX_GENERATED) compiler/frontend/onnx/onnx.proto
EXTRA_DIST += compiler/frontend/onnx/schema.sh

# The copy gives the output its name, whatever the schema's own file is called.
compiler/frontend/onnx/onnx.pb-c.c: $(ONNX_PROTO) compiler/frontend/onnx/schema.sh
	$(AM_V_GEN)$(MKDIR_P) compiler/frontend/onnx && \
	    $(SHELL) $(srcdir)/compiler/frontend/onnx/schema.sh '$(ONNX_PROTO)' >compiler/frontend/onnx/onnx.proto && \
	    $(PROTOC_C) --proto_path=compiler/frontend/onnx --c_out=compiler/frontend/onnx compiler/frontend/onnx/onnx.proto
compiler/frontend/onnx/onnx.pb-c.h: compiler/frontend/onnx/onnx.pb-c.c

libnpu_la_SOURCES += compiler/frontend/onnx/module_path.c compiler/frontend/onnx/module_path.h
libnpu_la_SOURCES += compiler/frontend/onnx/read.c compiler/frontend/onnx/read.h
libnpu_la_SOURCES += compiler/frontend/onnx/sparse.c compiler/frontend/onnx/sparse.h
libnpu_la_SOURCES += compiler/frontend/onnx/tensor.c compiler/frontend/onnx/tensor.h
libnpu_la_SOURCES += compiler/frontend/onnx/wire.c compiler/frontend/onnx/wire.h
libnpu_la_SOURCES += compiler/frontend/onnx/write.c compiler/frontend/onnx/write.h

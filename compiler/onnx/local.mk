ONNX_GENERATED = compiler/onnx/onnx.pb-c.c compiler/onnx/onnx.pb-c.h
nodist_libnpu_la_SOURCES += $(ONNX_GENERATED)
BUILT_SOURCES += $(ONNX_GENERATED)
CLEANFILES += $(ONNX_GENERATED) compiler/onnx/onnx.proto

# The copy gives the output its name, whatever the schema's own file is called.
compiler/onnx/onnx.pb-c.c: $(ONNX_PROTO)
	$(AM_V_GEN)$(MKDIR_P) compiler/onnx && cat '$(ONNX_PROTO)' >compiler/onnx/onnx.proto && \
	    $(PROTOC_C) --proto_path=compiler/onnx --c_out=compiler/onnx compiler/onnx/onnx.proto
compiler/onnx/onnx.pb-c.h: compiler/onnx/onnx.pb-c.c

libnpu_la_SOURCES += compiler/onnx/import.h

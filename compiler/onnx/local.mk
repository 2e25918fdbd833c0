ONNX_GENERATED = compiler/onnx/onnx.pb-c.c compiler/onnx/onnx.pb-c.h
nodist_libnpu_la_SOURCES += $(ONNX_GENERATED)
BUILT_SOURCES += $(ONNX_GENERATED)
CLEANFILES += $(ONNX_GENERATED) compiler/onnx/onnx.proto
EXTRA_DIST += compiler/onnx/schema.sh

# The copy gives the output its name, whatever the schema's own file is called.
compiler/onnx/onnx.pb-c.c: $(ONNX_PROTO) compiler/onnx/schema.sh
	$(AM_V_GEN)$(MKDIR_P) compiler/onnx && \
	    $(SHELL) $(srcdir)/compiler/onnx/schema.sh '$(ONNX_PROTO)' >compiler/onnx/onnx.proto && \
	    $(PROTOC_C) --proto_path=compiler/onnx --c_out=compiler/onnx compiler/onnx/onnx.proto
compiler/onnx/onnx.pb-c.h: compiler/onnx/onnx.pb-c.c

check_PROGRAMS += tests/unit/operator_table_test
tests_unit_operator_table_test_SOURCES = tests/unit/operator_table_test.c tests/unit/manual.h

libnpu_la_SOURCES += compiler/onnx/absorb.c
libnpu_la_SOURCES += compiler/onnx/access.c compiler/onnx/access.h
libnpu_la_SOURCES += compiler/onnx/branches.c compiler/onnx/branches.h
libnpu_la_SOURCES += compiler/onnx/contract.c compiler/onnx/contract.h
libnpu_la_SOURCES += compiler/onnx/counted.c compiler/onnx/counted.h
libnpu_la_SOURCES += compiler/onnx/epilogue.h
libnpu_la_SOURCES += compiler/onnx/custom.c compiler/onnx/custom.h compiler/onnx/custom_ops.h
libnpu_la_SOURCES += compiler/onnx/custom_tiler.c
libnpu_la_SOURCES += compiler/onnx/custom_call.c
libnpu_la_SOURCES += compiler/onnx/custom_reference.c
libnpu_la_SOURCES += compiler/onnx/sizes.c compiler/onnx/sizes.h
libnpu_la_SOURCES += compiler/onnx/finish.c compiler/onnx/finish.h
libnpu_la_SOURCES += compiler/onnx/fold.c compiler/onnx/fold.h
libnpu_la_SOURCES += compiler/onnx/forward.c compiler/onnx/forward.h
libnpu_la_SOURCES += compiler/onnx/functions.c compiler/onnx/functions.h
libnpu_la_SOURCES += compiler/onnx/graph.c compiler/onnx/graph.h
libnpu_la_SOURCES += compiler/onnx/import.c compiler/onnx/import.h
libnpu_la_SOURCES += compiler/onnx/inline.c compiler/onnx/inline.h
libnpu_la_SOURCES += compiler/onnx/known.c
libnpu_la_SOURCES += compiler/onnx/layout.c
libnpu_la_SOURCES += compiler/onnx/long_sum.c compiler/onnx/long_sum.h
libnpu_la_SOURCES += compiler/onnx/limits.h
libnpu_la_SOURCES += compiler/onnx/lower.h
libnpu_la_SOURCES += compiler/onnx/lowering.h
libnpu_la_SOURCES += compiler/onnx/model.c
libnpu_la_SOURCES += compiler/onnx/names.c compiler/onnx/names.h
libnpu_la_SOURCES += compiler/onnx/narrow.h
libnpu_la_SOURCES += compiler/onnx/node.c compiler/onnx/node.h
libnpu_la_SOURCES += compiler/onnx/operator.c compiler/onnx/operator.h compiler/onnx/opsets.h
libnpu_la_SOURCES += compiler/onnx/ports.c compiler/onnx/ports.h
libnpu_la_SOURCES += compiler/onnx/quantize.c compiler/onnx/quantize.h
libnpu_la_SOURCES += compiler/onnx/recipe.c compiler/onnx/recipe.h
libnpu_la_SOURCES += compiler/onnx/step.c compiler/onnx/step.h
libnpu_la_SOURCES += compiler/onnx/survey.c compiler/onnx/survey.h
libnpu_la_SOURCES += compiler/onnx/tensor.c compiler/onnx/tensor.h
libnpu_la_SOURCES += compiler/onnx/term.c compiler/onnx/term.h
libnpu_la_SOURCES += compiler/onnx/unroll.c compiler/onnx/unroll.h
libnpu_la_SOURCES += compiler/onnx/value.c compiler/onnx/value.h
libnpu_la_SOURCES += compiler/onnx/view.c
libnpu_la_SOURCES += compiler/onnx/weights.c compiler/onnx/weights.h
libnpu_la_SOURCES += compiler/onnx/wide.c compiler/onnx/wide.h
libnpu_la_SOURCES += compiler/onnx/float64.c compiler/onnx/float64.h
libnpu_la_SOURCES += compiler/onnx/pair.c compiler/onnx/pair_real.c compiler/onnx/pair.h
libnpu_la_SOURCES += compiler/onnx/words.c compiler/onnx/words_reduce.c compiler/onnx/words.h
libnpu_la_SOURCES += compiler/onnx/wire.c compiler/onnx/wire.h
libnpu_la_SOURCES += compiler/onnx/ops/activation.c
libnpu_la_SOURCES += compiler/onnx/ops/arithmetic.c
libnpu_la_SOURCES += compiler/onnx/ops/attention.c
libnpu_la_SOURCES += compiler/onnx/ops/cast.c
libnpu_la_SOURCES += compiler/onnx/ops/control.c
libnpu_la_SOURCES += compiler/onnx/ops/conv_transpose.c
libnpu_la_SOURCES += compiler/onnx/ops/einsum.c
libnpu_la_SOURCES += compiler/onnx/ops/elementwise.c
libnpu_la_SOURCES += compiler/onnx/ops/formula.c
libnpu_la_SOURCES += compiler/onnx/ops/formula.h
libnpu_la_SOURCES += compiler/onnx/ops/gather.c
libnpu_la_SOURCES += compiler/onnx/ops/grid_sample.c
libnpu_la_SOURCES += compiler/onnx/ops/index.h
libnpu_la_SOURCES += compiler/onnx/ops/integer.c
libnpu_la_SOURCES += compiler/onnx/ops/linear.c
libnpu_la_SOURCES += compiler/onnx/ops/logic.c
libnpu_la_SOURCES += compiler/onnx/ops/loss.c
libnpu_la_SOURCES += compiler/onnx/ops/normalization.c
libnpu_la_SOURCES += compiler/onnx/ops/ops.h
libnpu_la_SOURCES += compiler/onnx/ops/pad.c
libnpu_la_SOURCES += compiler/onnx/ops/pooling.c
libnpu_la_SOURCES += compiler/onnx/ops/position.c
libnpu_la_SOURCES += compiler/onnx/ops/quantized.c
libnpu_la_SOURCES += compiler/onnx/ops/recurrent.c
libnpu_la_SOURCES += compiler/onnx/ops/reduction.c
libnpu_la_SOURCES += compiler/onnx/ops/resize.c
libnpu_la_SOURCES += compiler/onnx/ops/sampling.c compiler/onnx/ops/sampling.h
libnpu_la_SOURCES += compiler/onnx/ops/scatter.c
libnpu_la_SOURCES += compiler/onnx/ops/selection.c
libnpu_la_SOURCES += compiler/onnx/ops/shape.c
libnpu_la_SOURCES += compiler/onnx/ops/slice.c
libnpu_la_SOURCES += compiler/onnx/ops/sort.c
libnpu_la_SOURCES += compiler/onnx/ops/source.c
libnpu_la_SOURCES += compiler/onnx/ops/statistics.c
libnpu_la_SOURCES += compiler/onnx/ops/transcendental.c
libnpu_la_SOURCES += compiler/onnx/ops/trigonometric.c
libnpu_la_SOURCES += compiler/onnx/ops/window.c

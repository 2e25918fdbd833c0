# libFuzzer targets, which only scripts/fuzz.sh builds.
EXTRA_PROGRAMS =

EXTRA_PROGRAMS += tests/fuzz/assembly_fuzz
tests_fuzz_assembly_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/checkpoint_fuzz
tests_fuzz_checkpoint_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/condition_fuzz
tests_fuzz_condition_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/directives_fuzz
tests_fuzz_directives_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/elf_fuzz
tests_fuzz_elf_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/gdb_fuzz
tests_fuzz_gdb_fuzz_LDFLAGS = -fsanitize=fuzzer -Wl,--wrap=recv,--wrap=send \
	-Wl,--wrap=npu_gdb_listen,--wrap=npu_gdb_accept

EXTRA_PROGRAMS += tests/fuzz/guest_fuzz
tests_fuzz_guest_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/hardware_fuzz
tests_fuzz_hardware_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/measurements_fuzz
tests_fuzz_measurements_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/onnx_fuzz
tests_fuzz_onnx_fuzz_SOURCES = tests/fuzz/onnx_fuzz.c tests/fuzz/onnx_mutate.c \
	tests/fuzz/onnx_mutate.h tests/fuzz/model_use.c tests/fuzz/model_use.h
tests_fuzz_onnx_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/remote_fuzz
tests_fuzz_remote_fuzz_LDFLAGS = -fsanitize=fuzzer -Wl,--wrap=alarm,--wrap=npu_connection_adopt \
	-Wl,--wrap=npu_connection_connect,--wrap=npu_execute,--wrap=npu_module_load

EXTRA_PROGRAMS += tests/fuzz/tensor_fuzz
tests_fuzz_tensor_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/tflite_fuzz
tests_fuzz_tflite_fuzz_SOURCES = tests/fuzz/tflite_fuzz.c tests/fuzz/model_use.c \
	tests/fuzz/model_use.h
tests_fuzz_tflite_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/trace_fuzz
tests_fuzz_trace_fuzz_LDFLAGS = -fsanitize=fuzzer

EXTRA_PROGRAMS += tests/fuzz/workload_fuzz
tests_fuzz_workload_fuzz_LDFLAGS = -fsanitize=fuzzer

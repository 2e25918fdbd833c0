/* stream_client MODEL CHUNKS [OUTPUT:INPUT | NAME=FILE]...
 *
 * Streams the raw CHUNKS through a model's first input, twice, with a reset between. Each line has
 * a run's cycles and the floats of the first output. The last has the count of compilations. */
#include <gpnpu_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PORTS = 8, MOST_FLOATS = 4096 };

static gpnpu_error err;

static void check(gpnpu_status status)
{
    if (status != GPNPU_OK) {
        fprintf(stderr, "%s\n", err.message);
        exit(2);
    }
}

static size_t bytes_of(const gpnpu_tensor *port)
{
    size_t bytes = port->type == GPNPU_INT64 ? 8 : 4;
    for (size_t d = 0; d < port->rank; d++)
        bytes *= (size_t)port->dims[d];
    return bytes;
}

static gpnpu_device_model *load(gpnpu_device *device, int argc, char **argv)
{
    gpnpu_inputs *examples;
    gpnpu_device_model *model;
    check(gpnpu_inputs_create(&examples, &err));
    for (int i = 3; i < argc; i++) {
        char *equals = strchr(argv[i], '=');
        if (equals) {
            *equals = 0;
            check(gpnpu_inputs_add_file(examples, argv[i], equals + 1, &err));
        }
    }
    check(gpnpu_device_model_load(&model, device, argv[1], examples, NULL, &err));
    gpnpu_inputs_free(examples);
    return model;
}

static void stream(gpnpu_device_job *job, gpnpu_memory *in, gpnpu_memory *out, FILE *chunks)
{
    float values[MOST_FLOATS];
    while (fread(values, gpnpu_memory_size(in), 1, chunks) == 1) {
        double cycles;
        check(gpnpu_memory_write(in, 0, values, gpnpu_memory_size(in), NULL, &err));
        check(gpnpu_device_job_run(job, NULL, &err));
        check(gpnpu_memory_read(values, out, 0, gpnpu_memory_size(out), NULL, &err));
        check(gpnpu_device_job_number(&cycles, job, "cycles", &err));
        printf("%.0f", cycles);
        for (size_t i = 0; i < gpnpu_memory_size(out) / sizeof *values; i++)
            printf(" %.9g", (double)values[i]);
        printf("\n");
    }
}

int main(int argc, char **argv)
{
    gpnpu_device *device;
    gpnpu_context *context;
    check(gpnpu_device_open(&device, NULL, &err));
    check(gpnpu_context_create(&context, device, &err));
    gpnpu_device_model *model = load(device, argc, argv);

    const gpnpu_program *program = gpnpu_device_model_program(model);
    gpnpu_memory *inputs[MOST_PORTS] = {NULL}, *outputs[MOST_PORTS] = {NULL};
    gpnpu_tensor port;
    size_t input_count = 0, output_count = 0;
    for (; gpnpu_program_input(&port, program, input_count); input_count++)
        check(gpnpu_memory_create(&inputs[input_count], context, bytes_of(&port), &err));
    for (; gpnpu_program_output(&port, program, output_count); output_count++)
        if (!output_count)
            check(gpnpu_memory_create(outputs, context, bytes_of(&port), &err));
    gpnpu_device_job *job;
    check(gpnpu_device_job_create(&job, context, model, inputs, input_count, outputs, output_count,
                                  &err));
    for (int i = 3; i < argc; i++) {
        char *colon = strchr(argv[i], ':');
        if (colon) {
            *colon = 0;
            check(gpnpu_device_job_bind_state(job, argv[i], colon + 1, &err));
        }
    }

    for (int pass = 0; pass < 2; pass++) {
        FILE *chunks = fopen(argv[2], "rb");
        if (!chunks)
            return 1;
        stream(job, inputs[0], outputs[0], chunks);
        fclose(chunks);
        check(gpnpu_device_job_reset_state(job, NULL, &err));
    }
    double compilations;
    check(gpnpu_device_number(&compilations, device, "compilations", &err));
    printf("%.0f\n", compilations);

    gpnpu_device_job_free(job);
    gpnpu_memory_free(outputs[0]);
    for (size_t i = 0; i < input_count; i++)
        gpnpu_memory_free(inputs[i]);
    gpnpu_device_model_free(model);
    gpnpu_context_free(context);
    gpnpu_device_close(device);
    return 0;
}

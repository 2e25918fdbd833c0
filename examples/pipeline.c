/* Decodes, resizes and classifies a JPEG or PNG file on two streams, and prints the frame rate.
 *
 *     cc pipeline.c -o pipeline $(pkg-config --cflags --libs gpnpu) && ./pipeline photo.jpg */
#include <gpnpu_runtime_media.h>
#include <stdio.h>
#include <stdlib.h>

enum { STREAMS = 2, FRAMES = 4, SIDE = 224, SAMPLES = SIDE * SIDE * 3, CLASSES = 1000 };
enum { MAX_FILE_BYTES = 1 << 25 };

static gpnpu_error err;

static void check(gpnpu_status status)
{
    if (status != GPNPU_OK) {
        fprintf(stderr, "%s\n", err.message);
        exit(1);
    }
}

/* What one stream works with. */
typedef struct {
    gpnpu_device_stream *stream;
    gpnpu_picture small;
    gpnpu_memory *input, *output;
    gpnpu_device_job *job;
    float scores[CLASSES];
} lane;

static void open_lane(lane *l, gpnpu_context *context, gpnpu_device_model *model)
{
    l->small = (gpnpu_picture){NULL, SIDE, SIDE, GPNPU_PIXELS_RGB};
    check(gpnpu_stream_create(&l->stream, context, &err));
    check(gpnpu_memory_create(&l->small.memory, context, SAMPLES, &err));
    check(gpnpu_memory_create(&l->input, context, SAMPLES * sizeof(float), &err));
    check(gpnpu_memory_create(&l->output, context, sizeof l->scores, &err));
    check(gpnpu_device_job_create(&l->job, context, model, &l->input, 1, &l->output, 1, &err));
}

static void close_lane(lane *l)
{
    gpnpu_device_job_free(l->job);
    gpnpu_memory_free(l->output);
    gpnpu_memory_free(l->input);
    gpnpu_memory_free(l->small.memory);
    gpnpu_stream_free(l->stream);
}

static void queue_frame(lane *l, gpnpu_context *context, const void *file, size_t size)
{
    static const gpnpu_normalization imagenet = {
        {0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}, GPNPU_FLOAT32, 0};
    gpnpu_picture photo;
    check(gpnpu_media_decode(&photo, context, file, size, l->stream, &err));
    check(gpnpu_media_resize(&l->small, &photo, GPNPU_FILTER_BILINEAR, l->stream, &err));
    gpnpu_memory_free(photo.memory); /* the queued work keeps it */
    check(gpnpu_media_normalize(l->input, &l->small, &imagenet, l->stream, &err));
    check(gpnpu_device_job_run(l->job, l->stream, &err));
    check(gpnpu_memory_read(l->scores, l->output, 0, sizeof l->scores, l->stream, &err));
}

int main(int argc, char **argv)
{
    static char file[MAX_FILE_BYTES];
    FILE *reader = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!reader) {
        fprintf(stderr, "give the path of a JPEG or PNG file\n");
        return 2;
    }
    size_t size = fread(file, 1, sizeof file, reader);
    fclose(reader);

    gpnpu_device *device;
    gpnpu_context *context;
    gpnpu_device_model *model;
    lane lanes[STREAMS];
    check(gpnpu_device_open(&device, NULL, &err));
    check(gpnpu_context_create(&context, device, &err));
    check(gpnpu_device_model_load(&model, device, "zoo:resnet18", NULL, NULL, &err));
    for (int i = 0; i < STREAMS; i++)
        open_lane(&lanes[i], context, model);

    for (int frame = 0; frame < FRAMES; frame++)
        queue_frame(&lanes[frame % STREAMS], context, file, size);
    check(gpnpu_context_synchronize(context, &err));

    double ms;
    int best = 0;
    check(gpnpu_device_number(&ms, device, "time_ms", &err));
    for (int i = 0; i < CLASSES; i++)
        best = lanes[0].scores[i] > lanes[0].scores[best] ? i : best;
    printf("class %d, %.0f FPS\n", best, FRAMES * 1e3 / ms);

    for (int i = 0; i < STREAMS; i++)
        close_lane(&lanes[i]);
    gpnpu_device_model_free(model);
    gpnpu_context_free(context);
    gpnpu_device_close(device);
    return 0;
}

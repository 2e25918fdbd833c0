#include "compiler/frontend/foreign/foreign.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"

#define SAVED_MODEL_FILE "saved_model.pb"
#define BY_OPTIMUM "'optimum-cli export onnx --model NAME FOLDER'"

static const char PYTORCH[] =
    "it is a PyTorch file; load the model in Python, and write it as ONNX with "
    "torch.onnx.export(model, example_inputs, \"model.onnx\")";
static const char KERAS[] =
    "it is a Keras or HDF5 file; load it with keras.models.load_model, and write it as TFLite with "
    "tf.lite.TFLiteConverter.from_keras_model(model).convert()";
static const char SAVED_MODEL[] = "it is a TensorFlow SavedModel; write it as TFLite with "
                                  "tf.lite.TFLiteConverter.from_saved_model(folder).convert()";
static const char GGUF[] = "it is a GGUF file, which has weights but no graph; write the model "
                           "that it was made from as ONNX, with " BY_OPTIMUM;
static const char SAFETENSORS[] =
    "it is a safetensors file, which has weights but no graph; give the config.json of a "
    "Llama-style "
    "model, or write its model as ONNX, with " BY_OPTIMUM " or torch.onnx.export";
static const char ARCHIVE[] = "it is a ZIP archive; unpack it, and give the .onnx or .tflite file";

static bool has_at(npu_bytes file, size_t offset, const char *mark)
{
    return file.size >= offset + strlen(mark) && !memcmp(file.data + offset, mark, strlen(mark));
}

/* By the name of the first entry. */
static const char *archive_advice(npu_bytes file)
{
    enum { NAME_OFFSET = 30, SEARCHED_BYTES = 300 };
    for (size_t at = NAME_OFFSET; at < SEARCHED_BYTES; at++)
        if (has_at(file, at, "/data.pkl") || has_at(file, at, "/data/") ||
            has_at(file, at, "/archive_format") || has_at(file, at, "serialized_exported_program"))
            return PYTORCH;
    return has_at(file, NAME_OFFSET, "metadata.json") || has_at(file, NAME_OFFSET, "config.json")
               ? KERAS
               : ARCHIVE;
}

const char *npu_foreign_advice(const char *path, npu_bytes file)
{
    if (has_at(file, 0, "PK\3\4"))
        return archive_advice(file);
    /* Before version 1.6, PyTorch began with a pickle of this number. */
    if (has_at(file, 0, "\x80") && has_at(file, 2, "\x8a\x0a\x6c\xfc\x9c\x46"))
        return PYTORCH;
    if (has_at(file, 0, "\x89HDF\r\n"))
        return KERAS;
    if (has_at(file, 0, "GGUF"))
        return GGUF;
    /* The length of a header in JSON, in 64 bits. */
    if (has_at(file, 8, "{\"") && !memcmp(file.data + 4, "\0\0\0\0", 4))
        return SAFETENSORS;
    return strcmp(npu_path_name(path), SAVED_MODEL_FILE) == 0 ? SAVED_MODEL : NULL;
}

const char *npu_foreign_folder_advice(const char *path)
{
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return NULL;
    bool is_saved_model = faccessat(folder, SAVED_MODEL_FILE, F_OK, 0) == 0;
    close(folder);
    return is_saved_model ? SAVED_MODEL : NULL;
}

bool npu_is_lfs_pointer(npu_bytes file)
{
    return has_at(file, 0, "version https://git-lfs");
}

const char *npu_what_is_wrong(npu_bytes file)
{
    if (!file.size)
        return "it is empty";
    if (npu_is_lfs_pointer(file))
        return "it is a Git LFS pointer; fetch the model with 'git lfs pull'";
    return "it is truncated, damaged or of another format";
}

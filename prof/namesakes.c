#include "prof/namesakes.h"

#include <stdint.h>
#include <string.h>

typedef struct {
    const npu_record *first;
    const char *label; /* NULL if it has no namesake */
} model;

typedef NPU_VEC(model) model_list;

static size_t find_or_add(npu_scope *scope, model_list *models, const npu_record *record)
{
    for (size_t i = models->count; i-- > 0;) {
        const npu_record *known = models->items[i].first;
        if (strcmp(known->model, record->model) == 0 &&
            (strcmp(known->model_hash, record->model_hash) == 0 ||
             strcmp(known->model_path, record->model_path) == 0))
            return i;
    }
    NPU_PUSH(scope, models, (model){record, NULL});
    return models->count - 1;
}

static size_t common_folders(const char *a, const char *b)
{
    size_t length = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        length = a[i] == '/' ? i + 1 : length;
    return length;
}

static const char *label_of(const model_list *models, const npu_record *record)
{
    size_t skipped = SIZE_MAX;
    for (size_t i = 0; i < models->count; i++) {
        const npu_record *other = models->items[i].first;
        if (other == record || strcmp(other->model, record->model) != 0)
            continue;
        size_t common = common_folders(record->model_path, other->model_path);
        skipped = common < skipped ? common : skipped;
    }
    return skipped == SIZE_MAX ? NULL : record->model_path + skipped;
}

const npu_record **npu_name_models_apart(npu_scope *scope, const npu_record *const *records,
                                         size_t count)
{
    model_list models = {0};
    size_t *places = NPU_NEW(scope, size_t, count);
    for (size_t i = 0; i < count; i++) {
        bool known = records[i]->model && records[i]->model_hash && records[i]->model_path;
        places[i] = known ? find_or_add(scope, &models, records[i]) : SIZE_MAX;
    }
    for (size_t i = 0; i < models.count; i++)
        models.items[i].label = label_of(&models, models.items[i].first);

    const npu_record **named = NPU_NEW(scope, const npu_record *, count);
    for (size_t i = 0; i < count; i++) {
        named[i] = records[i];
        if (places[i] < models.count && models.items[places[i]].label) {
            npu_record *copy = npu_copy(scope, records[i], 1, sizeof *copy);
            copy->model = models.items[places[i]].label;
            named[i] = copy;
        }
    }
    return named;
}

#include "prof/report/namesakes.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "hw/hw_settings.h"

/* One of some records, of which those that are the same model form a set. */
typedef struct member {
    const npu_record *record;
    size_t place;
    struct member *earlier; /* in its set; NULL for the first */
} member;

static member *first_of_set(member *each)
{
    for (; each->earlier; each = each->earlier)
        if (each->earlier->earlier)
            each->earlier = each->earlier->earlier;
    return each;
}

static int by_hash(const void *first, const void *second)
{
    const npu_record *a = (*(member *const *)first)->record;
    const npu_record *b = (*(member *const *)second)->record;
    int order = strcmp(a->model, b->model);
    return order ? order : strcmp(a->model_hash, b->model_hash);
}

static int by_path(const void *first, const void *second)
{
    const npu_record *a = (*(member *const *)first)->record;
    const npu_record *b = (*(member *const *)second)->record;
    int order = strcmp(a->model, b->model);
    return order ? order : strcmp(a->model_path, b->model_path);
}

static void join_equals(member **members, size_t count, int (*compare)(const void *, const void *))
{
    qsort(members, count, sizeof(member *), compare);
    for (size_t i = 1; i < count; i++) {
        member *a = first_of_set(members[i - 1]), *b = first_of_set(members[i]);
        if (a != b && compare(&members[i - 1], &members[i]) == 0)
            (a < b ? b : a)->earlier = a < b ? a : b;
    }
}

static size_t common_folders(const char *a, const char *b)
{
    size_t length = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++)
        length = a[i] == '/' ? i + 1 : length;
    return length;
}

static npu_record *own_copy(npu_scope *scope, const npu_record **named, size_t place)
{
    npu_record *copy = npu_copy(scope, named[place], 1, sizeof *copy);
    named[place] = copy;
    return copy;
}

static void label_namesakes(npu_scope *scope, const npu_record **named, member **members,
                            size_t count)
{
    const member *one = first_of_set(members[0]);
    size_t skipped = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        if (members[i]->earlier || members[i] == one)
            continue;
        size_t common = common_folders(one->record->model_path, members[i]->record->model_path);
        skipped = common < skipped ? common : skipped;
    }
    for (size_t i = 0; i < count && skipped != SIZE_MAX; i++)
        own_copy(scope, named, members[i]->place)->model =
            first_of_set(members[i])->record->model_path + skipped;
}

const npu_record **npu_name_models_apart(npu_scope *scope, const npu_record *const *records,
                                         size_t count)
{
    const npu_record **named = npu_copy(scope, records, count, sizeof(npu_record *));
    member *members = NPU_NEW(scope, member, count), **sorted = NPU_NEW(scope, member *, count);
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        members[i] = (member){records[i], i, NULL};
        if (records[i]->model && records[i]->model_hash && records[i]->model_path)
            sorted[known++] = &members[i];
    }
    join_equals(sorted, known, by_hash);
    join_equals(sorted, known, by_path);
    for (size_t first = 0, past = 0; first < known; first = past) {
        while (past < known &&
               strcmp(sorted[first]->record->model, sorted[past]->record->model) == 0)
            past++;
        label_namesakes(scope, named, sorted + first, past - first);
    }
    return named;
}

typedef struct {
    const npu_record *record;
    size_t place;
    const char *label;
    double value; /* of the parameter in hand */
} device;

static int by_label_and_value(const void *first, const void *second)
{
    const device *a = first, *b = second;
    int order = strcmp(a->label, b->label);
    return order ? order : (a->value > b->value) - (a->value < b->value);
}

/* Adds the parameter to every label, if it tells apart two devices that still share one. */
static void label_by(npu_scope *scope, device *devices, size_t count,
                     const npu_hw_parameter *parameter)
{
    bool varies = false, tells_apart = false;
    for (size_t i = 0; i < count; i++) {
        devices[i].value = npu_hw_get(&devices[i].record->hw, parameter);
        varies |= devices[i].value != devices[0].value;
    }
    if (!varies)
        return;
    qsort(devices, count, sizeof *devices, by_label_and_value);
    for (size_t i = 1; i < count; i++)
        tells_apart |= devices[i - 1].value != devices[i].value &&
                       strcmp(devices[i - 1].label, devices[i].label) == 0;
    for (size_t i = 0; i < count && tells_apart; i++)
        devices[i].label = npu_format(scope, "%s %s=%s", devices[i].label,
                                      parameter->key + strlen(NPU_DRAM_PREFIX),
                                      npu_hw_text(&devices[i].record->hw, parameter).text);
}

const npu_record **npu_name_devices_apart(npu_scope *scope, const npu_record *const *records,
                                          size_t count)
{
    const npu_record **named = npu_copy(scope, records, count, sizeof(npu_record *));
    NPU_VEC(device) custom = {0};
    for (size_t i = 0; i < count; i++)
        if (records[i]->dram && strcmp(records[i]->dram, "custom") == 0)
            NPU_PUSH(scope, &custom, (device){records[i], i, records[i]->dram, 0});
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        if (npu_describes_dram(&npu_hw_parameters[i]))
            label_by(scope, custom.items, custom.count, &npu_hw_parameters[i]);
    for (size_t i = 0; i < custom.count; i++)
        if (custom.items[i].label != custom.items[i].record->dram)
            own_copy(scope, named, custom.items[i].place)->dram = custom.items[i].label;
    return named;
}

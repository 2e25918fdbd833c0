/* protobuf-c has no nesting limit and copies every byte. So it is given a checked copy of the file
 * in which each large raw_data is replaced by its place in the original. */
#include "compiler/onnx/wire.h"

#include <string.h>

#include "base/bytes.h"

enum { MAX_NESTING = 100, MAX_MESSAGES = 1 << 24, MAX_TAG = INT32_MAX, RAW_DATA_FIELD = 9 };

/* Shorter raw_data stays as it is, so the length tells the two apart. */
typedef struct {
    uint64_t offset, size;
} place;

typedef struct {
    npu_scope *scope;
    const uint8_t *original;
    uint8_t *next; /* the copy is never longer than the original */
    size_t messages;
    bool out_of_memory;
} unpacker;

static void put(unpacker *u, const void *bytes, size_t size)
{
    memcpy(u->next, bytes, size);
    u->next += size;
}

/* Padded to `width` bytes, so that a length can shrink without moving what follows it. */
static void set_varint(uint8_t *at, size_t width, uint64_t value)
{
    for (size_t i = 0; i < width; i++, value >>= 7)
        at[i] = (uint8_t)((value & 0x7f) | (i + 1 < width ? 0x80 : 0));
}

/* Gives the contents of a length-prefixed field, and nothing for another. */
static npu_reader read_field(npu_reader *reader, unsigned wire_type)
{
    switch (wire_type) {
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED: return npu_get_blob(reader);
    case PROTOBUF_C_WIRE_TYPE_VARINT: npu_get_varint(reader); break;
    case PROTOBUF_C_WIRE_TYPE_64BIT: npu_get_u64(reader); break;
    case PROTOBUF_C_WIRE_TYPE_32BIT: npu_get_u32(reader); break;
    default: npu_reader_fail(reader);
    }
    return (npu_reader){0};
}

static void check_limits(unpacker *u, int depth)
{
    if (depth > MAX_NESTING)
        npu_throw(u->scope, NPU_ERR_UNSUPPORTED, "its messages nest more than %d deep",
                  MAX_NESTING);
    if (++u->messages > MAX_MESSAGES)
        npu_throw(u->scope, NPU_ERR_UNSUPPORTED, "it has more than %d messages", MAX_MESSAGES);
}

static bool copy_message(unpacker *u, const ProtobufCMessageDescriptor *type, npu_reader reader,
                         int depth)
{
    check_limits(u, depth);
    while (reader.left) {
        const uint8_t *start = reader.next;
        uint64_t tag = npu_get_bounded(&reader, MAX_TAG);
        const uint8_t *after_tag = reader.next;
        npu_reader contents = read_field(&reader, tag & 7);
        if (reader.failed || tag >> 3 == 0)
            return false;
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
        if (!field)
            continue;
        bool has_length = (tag & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
        bool nests = field->type == PROTOBUF_C_TYPE_MESSAGE && has_length;
        bool is_weight = type == &onnx__tensor_proto__descriptor && field->id == RAW_DATA_FIELD &&
                         has_length && contents.left >= sizeof(place);
        if (!nests && !is_weight) {
            put(u, start, (size_t)(reader.next - start));
            continue;
        }
        const uint8_t *body = reader.next - contents.left;
        put(u, start, (size_t)(body - start));
        uint8_t *copied = u->next;
        if (is_weight)
            put(u, &(place){(uint64_t)(body - u->original), contents.left}, sizeof(place));
        else if (!copy_message(u, field->descriptor, contents, depth + 1))
            return false;
        size_t width = (size_t)(body - after_tag);
        set_varint(copied - width, width, (uint64_t)(u->next - copied));
    }
    return true;
}

static void restore_weights(const unpacker *u, ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (type == &onnx__tensor_proto__descriptor) {
        ProtobufCBinaryData *raw = &((Onnx__TensorProto *)message)->raw_data;
        place at;
        if (raw->len == sizeof at) {
            memcpy(&at, raw->data, sizeof at);
            *raw = (ProtobufCBinaryData){at.size, (uint8_t *)u->original + at.offset};
        }
        return;
    }
    for (const ProtobufCFieldDescriptor *field = type->fields;
         field < type->fields + type->n_fields; field++) {
        /* No member of a oneof can hold a tensor. */
        if (field->type != PROTOBUF_C_TYPE_MESSAGE || field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            continue;
        ProtobufCMessage **children = (void *)((char *)message + field->offset);
        size_t count = *children != NULL;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)((char *)message + field->quantifier_offset);
            children = *(ProtobufCMessage ***)children;
        }
        for (size_t i = 0; i < count; i++)
            restore_weights(u, children[i]);
    }
}

static void *allocate(void *user, size_t size)
{
    unpacker *u = user;
    void *memory = npu_arena_alloc(u->scope->arena, size, 1);
    u->out_of_memory |= !memory;
    return memory;
}

static void leave_to_arena(void *user, void *memory)
{
    (void)user;
    (void)memory;
}

void *npu_onnx_unpack(npu_scope *scope, const ProtobufCMessageDescriptor *type, npu_bytes bytes)
{
    /* Pages of the copy that stay untouched cost nothing. */
    uint8_t *copy = npu_alloc(scope, bytes.size, 1);
    unpacker u = {.scope = scope, .original = bytes.data, .next = copy};
    if (!copy_message(&u, type, npu_reader_of(bytes.data, bytes.size), 1))
        return NULL;
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &u};
    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, &allocator, (size_t)(u.next - copy), copy);
    if (u.out_of_memory)
        npu_check(scope, npu_fail_memory(scope->err));
    if (message)
        restore_weights(&u, message);
    return message;
}

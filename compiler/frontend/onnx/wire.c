/* protobuf-c has no nesting limit and copies every byte. So it is given a checked copy of the file
 * in which each large raw_data is replaced by its place in the original. */
#include "compiler/frontend/onnx/wire.h"

#include <string.h>

#include "base/bytes.h"
#include "compiler/graph/limits.h"

enum { MAX_FILE_BYTES = INT32_MAX /* protobuf's own */, MAX_FIELDS = 1 << 24 };
enum { MAX_TAG = INT32_MAX, RAW_DATA_FIELD = 9 };
/* protobuf-c merges the copies of a message field, and each merge copies all the earlier ones. */
enum { MAX_MERGES = 64 };

/* Shorter raw_data stays as it is, so the length tells the two apart. */
typedef struct {
    uint64_t offset, size;
} place;

typedef struct {
    npu_scope *scope;
    npu_contents file;
    size_t fields, nodes, merges, spared_bytes;
    uint8_t *next; /* in the copy */
    bool out_of_memory;
} unpacker;

typedef struct {
    const ProtobufCFieldDescriptor *known; /* or NULL */
    const uint8_t *start, *after_tag;
    npu_reader contents; /* if it has a length */
    bool nests, is_weight;
} wire_field;

/* The reader fails if it is malformed. */
static wire_field read_field(npu_reader *reader, const ProtobufCMessageDescriptor *type)
{
    wire_field f = {.start = reader->next};
    uint64_t tag = npu_get_bounded(reader, MAX_TAG);
    f.after_tag = reader->next;
    f.known = protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT: npu_get_varint(reader); break;
    case PROTOBUF_C_WIRE_TYPE_64BIT: npu_get_u64(reader); break;
    case PROTOBUF_C_WIRE_TYPE_32BIT: npu_get_u32(reader); break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        f.contents = npu_get_blob(reader);
        f.nests = f.known && f.known->type == PROTOBUF_C_TYPE_MESSAGE;
        f.is_weight = type == &onnx__tensor_proto__descriptor && tag >> 3 == RAW_DATA_FIELD &&
                      f.contents.left >= sizeof(place);
        break;
    default: npu_reader_fail(reader);
    }
    if (tag >> 3 == 0)
        npu_reader_fail(reader);
    return f;
}

static void count(const unpacker *u, size_t *counter, int limit, const char *what)
{
    if (++*counter > (size_t)limit)
        npu_throw(u->scope, NPU_ERR_UNSUPPORTED, "it has too many %s; the limit is %d", what,
                  limit);
}

/* Allocates nothing, so a file past a limit costs no more than reading that far. */
static bool check_message(unpacker *u, const ProtobufCMessageDescriptor *type, npu_reader reader,
                          int depth)
{
    if (depth > NPU_MAX_NESTING)
        npu_throw(u->scope, NPU_ERR_UNSUPPORTED, "its messages nest more than %d deep",
                  NPU_MAX_NESTING);
    if (type == &onnx__node_proto__descriptor)
        count(u, &u->nodes, NPU_MAX_NODES, "nodes");
    for (uint64_t seen = 0; reader.left;) {
        wire_field f = read_field(&reader, type);
        if (reader.failed)
            return false;
        npu_contents_passed(&u->file, f.start);
        count(u, &u->fields, MAX_FIELDS, "protobuf fields");
        u->spared_bytes += f.is_weight ? f.contents.left - sizeof(place) : 0;
        if (!f.nests)
            continue;
        uint64_t bit = (uint64_t)1 << (f.known - type->fields) % 64;
        if (seen & bit && f.known->label != PROTOBUF_C_LABEL_REPEATED)
            count(u, &u->merges, MAX_MERGES, "messages that are written in parts");
        seen |= bit;
        if (!check_message(u, f.known->descriptor, f.contents, depth + 1))
            return false;
    }
    return true;
}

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

static void copy_message(unpacker *u, const ProtobufCMessageDescriptor *type, npu_reader reader)
{
    while (reader.left) {
        wire_field f = read_field(&reader, type);
        if (!f.nests && !f.is_weight) {
            put(u, f.start, f.known ? (size_t)(reader.next - f.start) : 0);
            continue;
        }
        const uint8_t *body = reader.next - f.contents.left;
        put(u, f.start, (size_t)(body - f.start));
        uint8_t *copied = u->next;
        if (f.is_weight)
            put(u, &(place){(uint64_t)(body - u->file.bytes.data), f.contents.left}, sizeof(place));
        else
            copy_message(u, f.known->descriptor, f.contents);
        size_t width = (size_t)(body - f.after_tag);
        set_varint(copied - width, width, (uint64_t)(u->next - copied));
    }
}

static void restore_weights(const unpacker *u, ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (type == &onnx__tensor_proto__descriptor) {
        ProtobufCBinaryData *raw = &((Onnx__TensorProto *)message)->raw_data;
        place at;
        if (raw->len == sizeof at) {
            memcpy(&at, raw->data, sizeof at);
            *raw = (ProtobufCBinaryData){at.size, (uint8_t *)u->file.bytes.data + at.offset};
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

void *npu_onnx_unpack(npu_scope *scope, const ProtobufCMessageDescriptor *type, npu_contents file)
{
    npu_bytes bytes = file.bytes;
    if (bytes.size > MAX_FILE_BYTES)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "it has %zu bytes; the limit is 2GB, beyond which ONNX keeps weights as external "
                  "data",
                  bytes.size);
    unpacker u = {.scope = scope, .file = file};
    if (!check_message(&u, type, npu_reader_of(bytes.data, bytes.size), 1))
        return NULL;
    uint8_t *copy = u.next = npu_alloc(scope, bytes.size - u.spared_bytes, 1);
    copy_message(&u, type, npu_reader_of(bytes.data, bytes.size));
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &u};
    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, &allocator, (size_t)(u.next - copy), copy);
    if (u.out_of_memory)
        npu_throw_memory(scope);
    if (message)
        restore_weights(&u, message);
    return message;
}

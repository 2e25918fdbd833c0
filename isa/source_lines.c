#include "isa/source_lines.h"

#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"

/* DWARF's numbers. */
enum {
    OP_EXTENDED,
    OP_COPY,
    OP_ADVANCE_PC,
    OP_ADVANCE_LINE,
    OP_SET_FILE,
    OP_CONST_ADD_PC = 8,
    OP_FIXED_ADVANCE_PC,
};
enum { EXTENDED_END_SEQUENCE = 1, EXTENDED_SET_ADDRESS };
enum {
    FORM_STRING = 0x08,
    FORM_DATA1 = 0x0b,
    FORM_UDATA = 0x0f,
    FORM_DATA16 = 0x1e,
    FORM_LINE_STRP = 0x1f,
};
enum { CONTENT_PATH = 1 };

typedef struct {
    npu_scope *scope;
    const npu_section *strings;
    NPU_VEC(npu_source_line) rows;

    /* Of the current unit. */
    NPU_VEC(const char *) files;
    uint8_t step, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts;

    /* Of the current sequence. */
    uint32_t address, line;
    uint64_t file;
    size_t first_row;
} line_reader;

static const char *get_string(npu_reader *in)
{
    const uint8_t *end = in->left ? memchr(in->next, '\0', in->left) : NULL;
    if (end)
        return npu_get_bytes(in, (uint64_t)(end - in->next) + 1);
    npu_reader_fail(in);
    return "";
}

static npu_reader get_part(npu_reader *in, uint64_t size)
{
    const void *bytes = npu_get_bytes(in, size);
    return npu_reader_of(bytes, bytes ? size : 0);
}

/* Signed LEB128, modulo 2^32. */
static uint32_t get_signed(npu_reader *in)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 63; shift += 7) {
        uint8_t byte = npu_get_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return (uint32_t)(byte & 0x40 ? value | UINT64_MAX << (shift + 7) : value);
    }
    npu_reader_fail(in);
    return 0;
}

static void add_file(line_reader *r, const char *path)
{
    const char *slash = strrchr(path, '/');
    NPU_PUSH(r->scope, &r->files, slash ? slash + 1 : path);
}

/* Its text, if it has one. */
static const char *get_field(const line_reader *r, npu_reader *in, uint64_t form)
{
    switch (form) {
    case FORM_STRING: return get_string(in);
    case FORM_LINE_STRP: return npu_section_string(r->strings, npu_get_u32(in));
    case FORM_UDATA: npu_get_varint(in); break;
    case FORM_DATA1: npu_get_u8(in); break;
    case FORM_DATA16: npu_get_bytes(in, 16); break;
    default: npu_reader_fail(in);
    }
    return NULL;
}

/* Version 5's table of folders or of files. */
static void read_described_table(line_reader *r, npu_reader *in)
{
    r->files.count = 0;
    int field_count = npu_get_u8(in);
    npu_reader formats = *in;
    for (int i = 0; i < 2 * field_count; i++)
        npu_get_varint(in);
    for (size_t entries = npu_get_count(in); entries && field_count && !in->failed; entries--) {
        npu_reader format = formats;
        const char *path = "";
        for (int i = 0; i < field_count; i++) {
            uint64_t content = npu_get_varint(&format);
            const char *text = get_field(r, in, npu_get_varint(&format));
            path = content == CONTENT_PATH && text ? text : path;
        }
        add_file(r, path);
    }
}

static void read_plain_tables(line_reader *r, npu_reader *in)
{
    while (*get_string(in)) {
    }
    r->files.count = 0;
    add_file(r, ""); /* they count from 1 */
    for (const char *path; *(path = get_string(in));) {
        add_file(r, path);
        for (int i = 0; i < 3; i++)
            npu_get_varint(in);
    }
}

static bool read_unit_header(line_reader *r, npu_reader *unit)
{
    unsigned version = npu_get_u16(unit);
    if (version < 2 || version > 5)
        return false;
    if (version == 5)
        npu_get_u16(unit); /* the sizes of an address and a segment */
    npu_reader in = get_part(unit, npu_get_u32(unit));
    r->step = npu_get_u8(&in);
    npu_get_bytes(&in, version >= 4 ? 2 : 1);
    r->line_base = (int8_t)npu_get_u8(&in);
    r->line_range = npu_get_u8(&in);
    r->opcode_base = npu_get_u8(&in);
    r->operand_counts = npu_get_bytes(&in, r->opcode_base - 1U);
    if (version == 5) {
        read_described_table(r, &in);
        read_described_table(r, &in);
    } else {
        read_plain_tables(r, &in);
    }
    return !in.failed && r->line_range;
}

/* Of several rows at one address, the last counts. */
static void add_row(line_reader *r, uint32_t line)
{
    if (r->rows.count > r->first_row && r->rows.items[r->rows.count - 1].address == r->address)
        r->rows.count--;
    const char *file = r->file < r->files.count ? r->files.items[r->file] : "";
    NPU_PUSH(r->scope, &r->rows, (npu_source_line){r->address, line, file});
}

static void begin_sequence(line_reader *r)
{
    r->address = 0;
    r->line = 1;
    r->file = 1;
    r->first_row = r->rows.count;
}

static void run_extended(line_reader *r, npu_reader *in)
{
    npu_reader operation = get_part(in, npu_get_varint(in));
    int opcode = npu_get_u8(&operation);
    if (opcode == EXTENDED_SET_ADDRESS)
        r->address = npu_get_u32(&operation);
    if (opcode != EXTENDED_END_SEQUENCE)
        return;
    add_row(r, 0);
    if (r->rows.items[r->first_row].address == 0) /* code that the linker dropped */
        r->rows.count = r->first_row;
    begin_sequence(r);
}

static void run_operation(line_reader *r, npu_reader *in)
{
    int opcode = npu_get_u8(in);
    if (opcode >= r->opcode_base) {
        int special = opcode - r->opcode_base;
        r->address += (uint32_t)(special / r->line_range * r->step);
        r->line += (uint32_t)(r->line_base + special % r->line_range);
        add_row(r, r->line);
        return;
    }
    switch (opcode) {
    case OP_EXTENDED: run_extended(r, in); break;
    case OP_COPY: add_row(r, r->line); break;
    case OP_ADVANCE_PC: r->address += (uint32_t)npu_get_varint(in) * r->step; break;
    case OP_ADVANCE_LINE: r->line += get_signed(in); break;
    case OP_SET_FILE: r->file = npu_get_varint(in); break;
    case OP_CONST_ADD_PC: r->address += (255U - r->opcode_base) / r->line_range * r->step; break;
    case OP_FIXED_ADVANCE_PC: r->address += npu_get_u16(in); break;
    default:
        for (int i = 0; i < r->operand_counts[opcode - 1]; i++)
            npu_get_varint(in);
    }
}

/* Where one sequence ends and the next starts, the end comes first. */
static int compare_rows(const void *left, const void *right)
{
    const npu_source_line *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

const npu_source_line *npu_source_lines_read(npu_scope *scope, const npu_object *object,
                                             size_t *count)
{
    *count = 0;
    const npu_section *section = npu_object_section(object, ".debug_line");
    if (!section || !section->data || section->header.sh_flags & SHF_COMPRESSED)
        return NULL;
    line_reader r = {.scope = scope, .strings = npu_object_section(object, ".debug_line_str")};
    for (npu_reader in = npu_reader_of(section->data, section->header.sh_size); in.left;) {
        npu_reader unit = get_part(&in, npu_get_u32(&in));
        if (!read_unit_header(&r, &unit))
            continue;
        for (begin_sequence(&r); unit.left;)
            run_operation(&r, &unit);
        r.rows.count = r.first_row;
    }
    if (r.rows.count)
        qsort(r.rows.items, r.rows.count, sizeof *r.rows.items, compare_rows);
    *count = r.rows.count;
    return r.rows.items;
}

#include "isa/translate.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/math.h"
#include "base/text.h"
#include "isa/disassemble.h"
#include "isa/statements.h"
#include "isa/table.h"

enum { MOST_OPERANDS = 5, OPCODE_MASK = 0x7f };

/* The fields, in the order of the scalar-source bits. */
typedef enum { RS1, RS2, RS3, RS4, RD, IMMEDIATE, ROUNDING, FIELDS } field;

typedef struct {
    char *mnemonic, *operands[MOST_OPERANDS];
    int count;
} statement;

typedef struct {
    npu_text out;
    const char *predicate; /* of the current statement: NULL without a prefix, "zero" for all */
    bool negated;
    int file_number;
    unsigned long line;
    int include_depth;
} translator;

/* Aliases that are one instruction. Any other might be several, of which only the first would get
 * the prefix. Digits stand for operands. */
static const struct {
    const char *name, *meaning;
} lane_aliases[] = {
    {"mv", "add 0, 1, zero"},       {"not", "xnor 0, 1, zero"},     {"neg", "sub 0, zero, 1"},
    {"seqz", "sltiu 0, 1, 01"},     {"snez", "sltu 0, zero, 1"},    {"fmv.s", "fsgnj.s 0, 1, 1"},
    {"fneg.s", "fsgnjn.s 0, 1, 1"}, {"fabs.s", "fsgnjx.s 0, 1, 1"}, {"fmv.h", "fsgnj.h 0, 1, 1"},
    {"fneg.h", "fsgnjn.h 0, 1, 1"}, {"fabs.h", "fsgnjx.h 0, 1, 1"},
};

static char *trimmed(char *text)
{
    text += strspn(text, NPU_BLANKS);
    for (size_t length = strlen(text); length && strchr(NPU_BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Ends the first word, and returns what follows it. */
static char *after_word(char *text)
{
    text += strcspn(text, NPU_BLANKS);
    if (*text)
        *text++ = '\0';
    return trimmed(text);
}

/* A count above MOST_OPERANDS says only that there are too many. */
static statement split(char *text)
{
    statement parts = {.mnemonic = text};
    char *rest = after_word(text);
    for (rest = *rest ? rest : NULL; rest && parts.count <= MOST_OPERANDS; parts.count++) {
        char *operand = strsep(&rest, ",");
        if (parts.count < MOST_OPERANDS)
            parts.operands[parts.count] = trimmed(operand);
    }
    return parts;
}

static npu_op find_op(const char *mnemonic, size_t length)
{
    npu_op op = 0;
    if (length >= sizeof npu_op_table[0].mnemonic)
        return NPU_OPS;
    while (op < NPU_OPS && (npu_op_table[op].mnemonic[length] ||
                            strncasecmp(npu_op_table[op].mnemonic, mnemonic, length) != 0))
        op++;
    return op;
}

static bool is_custom(npu_op op)
{
    return op < NPU_OPS && (npu_op_table[op].place == NPU_PLACE_LANES ||
                            npu_op_table[op].op_class == NPU_CLASS_ARRAY);
}

static bool refuse(translator *t, const char *message)
{
    npu_text_put(&t->out, ".error \"");
    for (; *message; message++)
        npu_text_append(&t->out, strchr("\"\\", *message) ? "?" : message, 1);
    npu_text_put(&t->out, "\"");
    return false;
}

static bool refuse_operands(translator *t, npu_op op)
{
    return refuse(t, npu_phrase_of("expected '%s'", npu_op_syntax(op).text).text);
}

/* A macro's argument passes, since only the assembler knows what it is. */
static bool is_in_file(const char *operand, bool is_float)
{
    operand += *operand == '$';
    return *operand == '\\' || (*operand == 'f' && strcmp(operand, "fp") != 0) == is_float;
}

/* Splits "imm(rs1)". */
static bool assign_address(npu_scope *scope, const char **fields, const char *operand)
{
    const char *open = strrchr(operand, '(');
    size_t length = strlen(operand);
    if (!open || operand[length - 1] != ')')
        return false;
    fields[RS1] = trimmed(npu_format(scope, "%.*s", (int)strlen(open) - 2, open + 1));
    fields[IMMEDIATE] =
        open > operand ? npu_format(scope, "%.*s", (int)(open - operand), operand) : "0";
    return is_in_file(fields[RS1], false);
}

/* Matches the operands with the names in the manual's form of the instruction. */
static bool assign_fields(npu_scope *scope, const char **fields, npu_op op, const statement *given)
{
    npu_insn_text syntax = npu_op_syntax(op);
    statement form = split(syntax.text);
    bool may_omit_last = npu_op_table[op].registers & NPU_RM;
    if (given->count != form.count && !(may_omit_last && given->count == form.count - 1))
        return false;
    for (int i = 0; i < given->count; i++) {
        const char *name = form.operands[i], *operand = given->operands[i];
        if (strchr(name, '(')) {
            if (!assign_address(scope, fields, operand))
                return false;
        } else if (strcmp(name, "imm") == 0 || strcmp(name, "rm") == 0) {
            fields[*name == 'i' ? IMMEDIATE : ROUNDING] = operand;
        } else {
            fields[name[1] == 'd' ? RD : RS1 + name[2] - '1'] = operand;
            if (!is_in_file(operand, *name == 'f'))
                return false;
        }
    }
    return true;
}

/* Takes the marks off the control core's registers, and returns a bit for each. */
static unsigned take_scalar_sources(const char **fields)
{
    unsigned sources = 0;
    for (field source = RS1; source <= RS3; source++) {
        if (fields[source] && *fields[source] == '$') {
            sources |= 1U << source;
            fields[source]++;
        }
    }
    return sources;
}

static const char *or_zero(const char *operand)
{
    return operand ? operand : "zero";
}

static int rounding_number(const char *name)
{
    static const char *const names[] = {"rne", "rtz", "rdn", "rup", "rmm", "", "", "dyn"};
    for (int i = NPU_DYNAMIC; i >= 0; i--)
        if (!name || (*name && strcmp(name, names[i]) == 0))
            return i;
    return -1;
}

static void put_custom(translator *t, npu_op op, const char **fields)
{
    const npu_op_info *info = &npu_op_table[op];
    unsigned opcode = info->bits & OPCODE_MASK, high = info->bits >> 20;
    int funct3 =
        info->registers & NPU_RM ? rounding_number(fields[ROUNDING]) : (int)(info->bits >> 12 & 7);
    const char *rd = or_zero(fields[RS4] ? fields[RS4] : fields[RD]), *rs1 = or_zero(fields[RS1]);
    const char *rs2 = fields[RS2] ? fields[RS2] : npu_format(t->out.scope, "x%u", high % 32);
    const char *imm = fields[IMMEDIATE];
    if (funct3 < 0) {
        refuse(t, "expected a rounding mode: rne, rtz, rdn, rup, rmm or dyn");
    } else if (info->immediate == NPU_IMM_LOAD || info->immediate == NPU_IMM_STORE) {
        bool load = info->immediate == NPU_IMM_LOAD;
        npu_text_printf(&t->out, ".insn %c %u, %d, %s, %s(%s)", load ? 'i' : 's', opcode, funct3,
                        load ? rd : rs2, imm, rs1);
    } else if (imm) {
        unsigned most = ~info->mask >> 20;
        npu_text_printf(&t->out,
                        ".if (%s) & ~%u; .error \"%s takes a number from 0 to %u\"; .endif; "
                        ".insn i %u, %d, %s, %s, %u | ((%s) & %u)",
                        imm, most, info->mnemonic, most, opcode, funct3, rd, rs1, high, imm, most);
    } else if (fields[RS3]) {
        npu_text_printf(&t->out, ".insn r4 %u, %d, %u, %s, %s, %s, %s", opcode, funct3,
                        high >> 5 & 3, rd, rs1, rs2, fields[RS3]);
    } else {
        npu_text_printf(&t->out, ".insn r %u, %d, %u, %s, %s, %s", opcode, funct3, high >> 5, rd,
                        rs1, rs2);
    }
}

static void put_standard(translator *t, const statement *parts)
{
    npu_text_put(&t->out, parts->mnemonic);
    for (int i = 0; i < parts->count; i++) {
        npu_text_put(&t->out, i ? ", " : " ");
        for (const char *next = parts->operands[i]; *next; next++)
            if (*next != '$')
                npu_text_append(&t->out, next, 1);
    }
}

/* Older assemblers take no empty set. */
static bool put_fence(translator *t, const statement *parts)
{
    char *const *sets = parts->operands;
    if (parts->count != 2 || (strcmp(sets[0], "0") != 0 && strcmp(sets[1], "0") != 0)) {
        put_standard(t, parts);
        return true;
    }
    unsigned bits = 0;
    for (int i = 0; i < 8; i++)
        bits = bits << 1 | (strchr(sets[i / 4], "iorw"[i % 4]) != NULL);
    npu_text_printf(&t->out, ".insn i %u, 0, zero, zero, %u", npu_op_table[NPU_OP_FENCE].bits,
                    bits);
    return true;
}

static bool put_instruction(translator *t, const statement *parts)
{
    const char *name = parts->mnemonic;
    npu_op op = find_op(name, strlen(name));
    if (op == NPU_OPS || (t->predicate && !(npu_op_table[op].place & NPU_PLACE_LANES)))
        return refuse(t, npu_phrase_of("PEs have no instruction '%s'", name).text);
    if (!t->predicate && !(npu_op_table[op].place & NPU_PLACE_CORE))
        return refuse(t, npu_phrase_of("only PEs have '%s'; put @all before it", name).text);
    if (parts->count > MOST_OPERANDS)
        return refuse_operands(t, op);
    if (op == NPU_OP_FENCE)
        return put_fence(t, parts);
    const char *fields[FIELDS] = {0};
    statement plain = *parts;
    if (op == NPU_OP_FCVT_S_H && plain.count == 3) /* stock assemblers take no mode for it */
        fields[ROUNDING] = plain.operands[--plain.count];
    if (!assign_fields(t->out.scope, fields, op, &plain))
        return refuse_operands(t, op);
    if (fields[RD] && *fields[RD] == '$')
        return refuse(t, "PEs cannot write the control core's registers; use lane.read");
    int pe_register = op == NPU_OP_LANE_READ ? npu_register_named(fields[IMMEDIATE]) : -1;
    if (pe_register >= 0)
        fields[IMMEDIATE] = npu_format(t->out.scope, "%d", pe_register);
    if (t->predicate)
        npu_text_printf(&t->out, ".insn i %d, %u, %s, zero, %d; ", NPU_PREFIX_OPCODE,
                        take_scalar_sources(fields), t->predicate, t->negated);
    if (is_custom(op) || plain.count < parts->count)
        put_custom(t, op, fields);
    else
        put_standard(t, parts);
    return true;
}

static void put_formatted(translator *t, char *text)
{
    statement parts = split(text);
    put_instruction(t, &parts);
}

static void put_lane_constant(translator *t, const char *rd, const char *value)
{
    npu_scope *scope = t->out.scope;
    npu_text_printf(&t->out, ".if (((%s) + 2048) & 0xffffffff) < 4096; ", value);
    put_formatted(t, npu_format(scope, "addi %s, zero, %%lo(%s)", rd, value));
    npu_text_put(&t->out, "; .else; ");
    if (strcmp(rd, t->predicate) == 0) {
        refuse(t, "this constant takes two instructions, so it cannot go to the predicate");
    } else {
        put_formatted(t, npu_format(scope, "lui %s, %%hi(%s)", rd, value));
        npu_text_put(&t->out, "; ");
        put_formatted(t, npu_format(scope, "addi %s, %s, %%lo(%s)", rd, rd, value));
    }
    npu_text_put(&t->out, "; .endif");
}

static void expand_alias(npu_scope *scope, statement *parts)
{
    for (size_t i = 0; i < NPU_COUNT(lane_aliases) && parts->count == 2; i++) {
        if (strcasecmp(parts->mnemonic, lane_aliases[i].name) != 0)
            continue;
        statement meaning = split(npu_format(scope, "%s", lane_aliases[i].meaning));
        for (char **operand = meaning.operands; operand < meaning.operands + meaning.count;
             operand++)
            if (strlen(*operand) == 1)
                *operand = parts->operands[**operand - '0'];
        *parts = meaning;
    }
}

static void put_prefixed(translator *t, char *text)
{
    statement parts = split(after_word(text));
    t->negated = text[1] == '!';
    const char *name = text + 1 + t->negated;
    bool all = strcmp(text, "@all") == 0;
    t->predicate = all ? "zero" : name;
    if (!*name || !is_in_file(name, false) || !strcmp(name, "zero") || !strcmp(name, "x0")) {
        refuse(t, "expected @all, or an integer register other than zero as in @t0 or @!t0");
    } else if (strcasecmp(parts.mnemonic, "li") == 0 && parts.count == 2) {
        put_lane_constant(t, parts.operands[0], parts.operands[1]);
    } else {
        expand_alias(t->out.scope, &parts);
        put_instruction(t, &parts);
    }
}

/* The assembler gives a `.insn` no line of its own, and fails on a section that has code but no
 * lines. Only the source itself has a known number among the files. */
static void mark_line(translator *t)
{
    if (t->file_number >= 0)
        npu_text_printf(&t->out, ".loc %d %lu; ", t->file_number, t->include_depth ? 0 : t->line);
}

/* The preprocessor's `# LINE "FILE" FLAG` numbers the next line. Flag 1 enters a file, and 2 comes
 * back from it. */
static void follow_lines(translator *t, const char *filler, size_t length)
{
    if (strncmp(filler, "# ", 2) == 0 && isdigit((unsigned char)filler[2])) {
        char *rest;
        unsigned long line = strtoul(filler + 2, &rest, 10);
        if (strncmp(rest, " \"", 2) != 0)
            return;
        const char *quote = memrchr(filler, '"', length);
        t->line = line - 1;
        t->include_depth += !strncmp(quote, "\" 1", 3) - !strncmp(quote, "\" 2", 3);
    }
    for (size_t i = 0; i < length; i++)
        t->line += filler[i] == '\n';
}

/* A compiler's output numbers its own files and lines, and the assembler then adds none. */
static bool numbers_a_file(const char *text, size_t name)
{
    return name == strlen(".file") && strncmp(text, ".file", name) == 0 &&
           isdigit((unsigned char)text[name + strspn(text + name, NPU_BLANKS)]);
}

/* Returns its length. */
static size_t translate_statement(translator *t, const char *text)
{
    size_t name = npu_name_length(text);
    bool assigns = text[name + strspn(text + name, NPU_BLANKS)] == '=';
    npu_op op = *text == '.' || assigns ? NPU_OPS : find_op(text, name);
    if (numbers_a_file(text, name))
        t->file_number = -1;
    if (*text != '@' && !is_custom(op) && op != NPU_OP_FCVT_S_H && op != NPU_OP_FENCE)
        return npu_copy_statement(&t->out, text);
    npu_text copy = {.scope = t->out.scope};
    size_t length = npu_copy_statement(&copy, text);
    t->predicate = NULL;
    mark_line(t);
    if (*text == '@')
        put_prefixed(t, copy.data);
    else
        put_formatted(t, copy.data);
    npu_text_put(&t->out, " ");
    return length;
}

static void name_source(npu_text *out, const char *name)
{
    npu_text_put(out, "# 1 \"");
    for (; *name; name++)
        npu_text_append(out, strchr("\"\\\n", *name) ? "?" : name, 1);
    npu_text_put(out, "\"\n");
}

const char *npu_translate_assembly(npu_scope *scope, const char *source, const char *name,
                                   int file_number)
{
    translator t = {.out = {.scope = scope}, .file_number = file_number, .line = 1};
    if (file_number >= 0) { /* the first label makes the assembler number the file */
        name_source(&t.out, name);
        npu_text_put(&t.out, ".Lgpnpu_source:\n");
    }
    name_source(&t.out, name);
    for (size_t length; *source; source += length) {
        length = npu_filler_length(source);
        follow_lines(&t, source, length);
        if (length)
            npu_text_append(&t.out, source, length);
        else
            length = translate_statement(&t, source);
    }
    npu_text_put(&t.out, "\n");
    return npu_text_string(&t.out);
}

/* The table of ONNX operators, and its copy in the manual. */
#include "base/math.h"
#include "compiler/ops/table.h"
#include "tests/unit/manual.h"
#include "tests/unit/run_tests.h"

#define FAMILY(family) npu_##family##_operators,
static const npu_operator *const FAMILIES[] = {NPU_OPERATOR_FAMILIES(FAMILY)};

/* The row whose name sorts next after `name`, or NULL. */
static const npu_operator *row_after(const char *name)
{
    const npu_operator *next = NULL;
    for (size_t f = 0; f < NPU_COUNT(FAMILIES); f++)
        for (const npu_operator *row = FAMILIES[f]; row->name; row++)
            if (strcmp(row->name, name) > 0 && (!next || strcmp(row->name, next->name) < 0))
                next = row;
    return next;
}

static void print_types(FILE *out, unsigned types)
{
    static const struct {
        unsigned types;
        const char *name;
    } SETS[] = {{NPU_ANY_TYPE, "any"},
                {NPU_FLOATS, "floats"},
                {NPU_INTEGERS, "integers"},
                {NPU_SIGNED, "signed integers"}};
    const char *separator = "";
    for (size_t i = 0; i < NPU_COUNT(SETS); i++) {
        if ((types & SETS[i].types) == SETS[i].types) {
            fprintf(out, "%s%s", separator, SETS[i].name);
            types &= ~SETS[i].types;
            separator = ", ";
        }
    }
    for (; types; types &= types - 1, separator = ", ")
        fprintf(out, "%s%s", separator, npu_dtype_name((npu_dtype)__builtin_ctz(types)));
}

/* Only the passes make those of gpnpu's own domain. */
static const npu_operator *public_row_after(const char *name)
{
    const npu_operator *row = row_after(name);
    while (row && strncmp(row->name, "gpnpu.", strlen("gpnpu.")) == 0)
        row = row_after(row->name);
    return row;
}

static const npu_operator *first_row_with(unsigned types)
{
    const npu_operator *row = public_row_after("");
    while (row->inputs.types != types)
        row = public_row_after(row->name);
    return row;
}

/* An item for each set of types, with the operators that take it. */
static void print_table(FILE *out)
{
    for (const npu_operator *first = public_row_after(""); first;
         first = public_row_after(first->name)) {
        const unsigned types = first->inputs.types;
        if (first != first_row_with(types))
            continue;
        fputs(types ? "- **" : "- **no tensor", out);
        print_types(out, types);
        fprintf(out, ":** %s", first->name);
        for (const npu_operator *row = first; (row = public_row_after(row->name));)
            if (row->inputs.types == types)
                fprintf(out, ", %s", row->name);
        fputc('\n', out);
    }
}

START_TEST(no_operator_has_two_rows)
{
    int rows = 0, names = 0;
    for (size_t f = 0; f < NPU_COUNT(FAMILIES); f++)
        for (const npu_operator *row = FAMILIES[f]; row->name; row++)
            rows++;
    for (const npu_operator *row = row_after(""); row; row = row_after(row->name))
        names++;
    ck_assert_int_eq(rows, names);
}
END_TEST

START_TEST(the_manuals_table_is_current)
{
    assert_page_ends_with("docs/operators.md", print_table, "operator_table_test");
}
END_TEST

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--table") == 0) {
        print_table(stdout);
        return 0;
    }
    const TTest *tests[] = {no_operator_has_two_rows, the_manuals_table_is_current};
    return npu_run_tests("operator_table", tests, sizeof tests / sizeof(const TTest *));
}

/* Code before it has registers: a list of steps. A step is a template, which says what is done, and
 * values, which are its operands. Steps of one template can thus share code. */
#ifndef NPU_COMPILER_BACKEND_DRAFT_H
#define NPU_COMPILER_BACKEND_DRAFT_H

#include "compiler/backend/pool.h"
#include "compiler/backend/text.h"

typedef enum {
    /* `number` encoded words, then the byte offset and the trap of each that can trap. */
    NPU_TEMPLATE_WORDS,
    /* The same, but written once and called. They leave the operand registers alone. */
    NPU_TEMPLATE_SHARED_WORDS,
    /* The op `number`, whose sources are the values. Its data is an npu_insn_template. A DMA may
     * have one more value, which times the loop's choice is added to its external address. */
    NPU_TEMPLATE_INSN,
    /* `number` registers, from the one in the data, each take what the next one holds. */
    NPU_TEMPLATE_ROTATION,
    /* `number` passes of some templates. The data lists them, and then what each value gains in a
     * pass. The values are those of the first pass. */
    NPU_TEMPLATE_LOOP,
    /* A call of routine `number`. */
    NPU_TEMPLATE_CALL,
} npu_template_kind;

typedef struct {
    uint32_t kind, number, value_count;
    uint32_t size;        /* roughly, in words of code */
    uint32_t variables;   /* that its loops and calls need at once */
    uint32_t kept_floats; /* registers, from f0, that lane code relies on */
    uint32_t length;      /* of the data */
} npu_template;

enum { NPU_SOURCES = 4 };

typedef struct {
    uint8_t waits[NPU_QUEUES];      /* 1 + what may stay outstanding; 0 for no wait */
    uint8_t registers[NPU_SOURCES]; /* by source: unless 0, it takes the place of the value */
} npu_insn_template;

/* A variable is a loop's counter, what a loop adds to some values, or a routine's parameter. The
 * innermost take operand registers, and the rest take float registers from the last one down. */
enum { NPU_INTEGER_VARIABLES = 6, NPU_MOST_VARIABLES = 32, NPU_FLOAT_REGS = 32 };

static inline bool npu_variables_fit(uint32_t variables, uint32_t kept_floats)
{
    return variables <= NPU_MOST_VARIABLES &&
           variables + kept_floats <= NPU_INTEGER_VARIABLES + NPU_FLOAT_REGS;
}

typedef struct {
    uint32_t template; /* its offset in the pool, so equal templates have equal numbers */
    uint32_t first;    /* of its values, which end where those of the next step start */
} npu_draft_step;

/* Zeroed, but for its scope, it is empty. */
typedef struct {
    npu_scope *scope;
    NPU_VEC(npu_draft_step) steps;
    npu_code_words values;
    npu_pool templates;
    npu_code_words unfinished; /* a template that is being made */
    /* A few templates make most steps, so the latest are kept at hand. */
    struct {
        uint64_t head, how;
        uint32_t template;
    } recent[64];
} npu_draft;

/* Lasts until a template is made. */
static inline const npu_template *npu_template_at(const npu_draft *draft, uint32_t template)
{
    return (const npu_template *)(draft->templates.words.items + template / sizeof(uint32_t));
}

static inline const uint32_t *npu_template_data(const npu_template *template)
{
    return (const uint32_t *)(template + 1);
}

static inline uint32_t npu_loop_steps(const npu_template *loop)
{
    return loop->length - loop->value_count;
}

/* A template is made by adding its data, and then finishing it. `head` needs no length. */
void npu_template_add(npu_draft *draft, const uint32_t *data, size_t count);
uint32_t npu_template_finish(npu_draft *draft, npu_template head);

uint32_t npu_insn_template_of(npu_draft *draft, npu_op op, npu_insn_template how,
                              uint32_t value_count, uint32_t kept_floats);

/* The head of one pass of these steps. */
npu_template npu_template_of_steps(const npu_draft *draft, size_t first, size_t count);
/* `gains` has one for each value, or is NULL if they are all 0. */
uint32_t npu_loop_template(npu_draft *draft, npu_template head, size_t first, size_t count,
                           const uint32_t *gains);

void npu_draft_add(npu_draft *draft, uint32_t template, const uint32_t *values);

#endif

#include "debugger/condition.h"

enum { STACK_WORDS = 64, MOST_STEPS = 10000 };

// clang-format off
enum {
    ADD = 0x02, SUB, MUL, DIV, DIVU, REM, REMU, SHL, SHR, SHRU,
    NOT = 0x0e, AND, OR, XOR, INVERT, EQUAL, LESS, LESSU, EXTEND, LOAD8, LOAD16, LOAD32, LOAD64,
    JUMP_IF = 0x20, JUMP, CONST8, CONST16, CONST32, CONST64, REGISTER, END, DUP, POP, ZERO_EXTEND, SWAP
};
// clang-format on

typedef struct {
    npu_thread thread;
    const uint8_t *code;
    size_t size, next, depth;
    uint64_t stack[STACK_WORDS];
    bool failed;
} evaluation;

static void push(evaluation *e, uint64_t value)
{
    if (!(e->failed |= e->depth == STACK_WORDS))
        e->stack[e->depth++] = value;
}

static uint64_t pop(evaluation *e)
{
    return (e->failed |= !e->depth) ? 0 : e->stack[--e->depth];
}

/* Big-endian. */
static uint64_t immediate(evaluation *e, size_t bytes)
{
    uint64_t value = 0;
    while (bytes-- && !(e->failed |= e->next >= e->size))
        value = value << 8 | e->code[e->next++];
    return value;
}

static uint64_t combine(evaluation *e, int op, uint64_t a, uint64_t b)
{
    if (op >= DIV && op <= REMU && (e->failed |= !b || (a == 1ULL << 63 && b == UINT64_MAX)))
        return 0;
    switch (op) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return (uint64_t)((int64_t)a / (int64_t)b);
    case DIVU: return a / b;
    case REM: return (uint64_t)((int64_t)a % (int64_t)b);
    case REMU: return a % b;
    case SHL: return a << b % 64;
    case SHR: return (uint64_t)((int64_t)a >> b % 64);
    case SHRU: return a >> b % 64;
    case AND: return a & b;
    case OR: return a | b;
    case XOR: return a ^ b;
    case EQUAL: return a == b;
    case LESS: return (int64_t)a < (int64_t)b;
    case LESSU: return a < b;
    default: e->failed = true; return 0;
    }
}

static void execute(evaluation *e, int op)
{
    if (op >= CONST8 && op <= CONST64) {
        push(e, immediate(e, (size_t)1 << (op - CONST8)));
    } else if (op == REGISTER) {
        uint32_t value = 0;
        e->failed |= !npu_thread_read_register(e->thread, (uint32_t)immediate(e, 2), &value);
        push(e, value);
    } else if (op == JUMP || op == JUMP_IF) {
        size_t target = immediate(e, 2);
        e->next = op == JUMP || pop(e) ? target : e->next;
    } else if (op >= LOAD8 && op <= LOAD64) {
        uint64_t value = 0;
        size_t size = (size_t)1 << (op - LOAD8);
        e->failed |= npu_thread_read(e->thread, (uint32_t)pop(e), &value, size) != size;
        push(e, value);
    } else if (op == EXTEND || op == ZERO_EXTEND) {
        uint64_t unused = 64 - immediate(e, 1);
        push(e, combine(e, op == EXTEND ? SHR : SHRU, combine(e, SHL, pop(e), unused), unused));
    } else if (op == NOT || op == INVERT) {
        push(e, op == NOT ? !pop(e) : ~pop(e));
    } else if (op == POP) {
        pop(e);
    } else {
        uint64_t b = pop(e), a = op == DUP ? b : pop(e);
        if (op == DUP || op == SWAP)
            push(e, b);
        push(e, op == DUP || op == SWAP ? a : combine(e, op, a, b));
    }
}

bool npu_condition_holds(npu_thread thread, const uint8_t *code, size_t size)
{
    evaluation e = {.thread = thread, .code = code, .size = size};
    for (int steps = 0; steps < MOST_STEPS && !e.failed; steps++) {
        int op = (int)immediate(&e, 1);
        if (op == END)
            return pop(&e) || e.failed;
        execute(&e, op);
    }
    return true;
}

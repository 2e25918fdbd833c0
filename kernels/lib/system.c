/* Each is weak, so that a program may have its own. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WEAK __attribute__((weak))

enum { LINUX_WRITE = 64, LINUX_EXIT = 93 };

static long call(long number, long first, const void *second, size_t third)
{
    register long a0 __asm__("a0") = first;
    register const void *a1 __asm__("a1") = second;
    register size_t a2 __asm__("a2") = third;
    register long a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}

WEAK _Noreturn void exit(int status)
{
    call(LINUX_EXIT, status, NULL, 0);
    __builtin_unreachable();
}

WEAK _Noreturn void abort(void)
{
    __builtin_debugtrap();
    __builtin_unreachable();
}

WEAK size_t fwrite(const void *restrict items, size_t size, size_t count, FILE *restrict stream)
{
    return call(LINUX_WRITE, (long)stream, items, size * count) < 0 ? 0 : count;
}

WEAK int fputs(const char *restrict text, FILE *restrict stream)
{
    return fwrite(text, strlen(text), 1, stream) ? 0 : EOF;
}

WEAK int fputc(int character, FILE *stream)
{
    unsigned char byte = (unsigned char)character;
    return fwrite(&byte, 1, 1, stream) ? byte : EOF;
}

WEAK int putchar(int character)
{
    return fputc(character, stdout);
}

WEAK int puts(const char *text)
{
    return fputs(text, stdout) == EOF ? EOF : putchar('\n');
}

WEAK int fflush(FILE *stream)
{
    (void)stream;
    return 0;
}

_Noreturn void gpnpu_assertion_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}

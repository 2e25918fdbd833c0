/* The part of C's <stdio.h> that the device has. Each call writes before it returns. */
#ifndef GPNPU_STDIO_H
#define GPNPU_STDIO_H

#include <stdarg.h>
#include <stddef.h>

typedef struct gpnpu_stream FILE;
#define stdout ((FILE *)1)
#define stderr ((FILE *)2)
#define EOF (-1)

/* Every flag, width, precision and conversion of C, but for %a, %n, %L and wide characters. */
int printf(const char *restrict format, ...);
int fprintf(FILE *restrict stream, const char *restrict format, ...);
int snprintf(char *restrict text, size_t size, const char *restrict format, ...);
int vfprintf(FILE *restrict stream, const char *restrict format, va_list args);
int vsnprintf(char *restrict text, size_t size, const char *restrict format, va_list args);

size_t fwrite(const void *restrict items, size_t size, size_t count, FILE *restrict stream);
int fputs(const char *restrict text, FILE *restrict stream);
int fputc(int character, FILE *stream);
int puts(const char *text);
int putchar(int character);
int fflush(FILE *stream);

#endif

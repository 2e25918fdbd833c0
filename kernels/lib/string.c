/* Each is weak, so that a program may have its own. PEs run these too, so words are aligned. */
#include <stdint.h>
#include <string.h>

#define WEAK __attribute__((weak))

typedef uint32_t __attribute__((may_alias)) word;

static void copy_upward(unsigned char *to, const unsigned char *from, size_t size)
{
    if (((uintptr_t)to | (uintptr_t)from) % sizeof(word) == 0)
        for (; size >= sizeof(word); size -= sizeof(word), to += sizeof(word), from += sizeof(word))
            *(word *)to = *(const word *)from;
    while (size--)
        *to++ = *from++;
}

WEAK void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    copy_upward(to, from, size);
    return to;
}

WEAK void *memmove(void *to, const void *from, size_t size)
{
    if ((uintptr_t)to - (uintptr_t)from >= size)
        copy_upward(to, from, size);
    else
        while (size--)
            ((unsigned char *)to)[size] = ((const unsigned char *)from)[size];
    return to;
}

WEAK void *memset(void *to, int value, size_t size)
{
    unsigned char *next = to;
    if ((uintptr_t)to % sizeof(word) == 0)
        for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word))
            *(word *)next = (unsigned char)value * 0x01010101U;
    while (size--)
        *next++ = (unsigned char)value;
    return to;
}

WEAK int memcmp(const void *left, const void *right, size_t size)
{
    for (const unsigned char *a = left, *b = right; size--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

WEAK void *memchr(const void *bytes, int value, size_t size)
{
    for (const unsigned char *next = bytes; size--; next++)
        if (*next == (unsigned char)value)
            return (void *)next;
    return NULL;
}

WEAK size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

WEAK int strncmp(const char *left, const char *right, size_t most)
{
    for (; most--; left++, right++)
        if (*left != *right || !*left)
            return (unsigned char)*left - (unsigned char)*right;
    return 0;
}

WEAK int strcmp(const char *left, const char *right)
{
    return strncmp(left, right, SIZE_MAX);
}

WEAK char *strcpy(char *restrict to, const char *restrict from)
{
    return memcpy(to, from, strlen(from) + 1);
}

WEAK char *strchr(const char *text, int character)
{
    return memchr(text, character, strlen(text) + 1);
}

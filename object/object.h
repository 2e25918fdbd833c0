/* The sections and symbols of any 32-bit RISC-V ELF file: an object or an executable. */
#ifndef NPU_OBJECT_OBJECT_H
#define NPU_OBJECT_OBJECT_H

#include <libelf.h>

#include "base/scope.h"
#include "object/program.h"

typedef struct {
    const char *name;
    Elf32_Shdr header;
    const uint8_t *data; /* NULL if the file holds no bytes for it */
} npu_section;

typedef struct {
    const uint8_t *bytes;
    size_t size;
    Elf *elf; /* lasts as long as the scope's arena */
    Elf32_Ehdr header;
    npu_section *sections;
    npu_symbol *symbols; /* in the file's order, which relocations number */
    size_t section_count, symbol_count;
} npu_object;

/* Whether the bytes start as any ELF file does. */
bool npu_is_elf(const void *bytes, size_t size);

/* It points into `bytes`, and all that it points to lies within them. Messages start with `name`.
 */
npu_object npu_object_read(npu_scope *scope, const void *bytes, size_t size, const char *name);

/* NULL if there is none. */
const npu_section *npu_object_section(const npu_object *object, const char *name);

/* `size` bytes of the file from `offset` on, or NULL if it ends before them. */
const uint8_t *npu_object_bytes(const npu_object *object, uint64_t offset, uint64_t size);

/* For when libelf has failed, which it also does for want of memory. Clear errno beforehand. */
_Noreturn void npu_throw_damaged_elf(npu_scope *scope, const char *name, const char *what);

#endif

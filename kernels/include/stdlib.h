/* The part of C's <stdlib.h> that the device has. There is no heap. */
#ifndef GPNPU_STDLIB_H
#define GPNPU_STDLIB_H

#include <stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1

/* Ends this core. */
_Noreturn void exit(int status);
/* Faults the run. */
_Noreturn void abort(void);

#define abs(x) __builtin_abs(x)
#define labs(x) __builtin_labs(x)
#define llabs(x) __builtin_llabs(x)

#endif

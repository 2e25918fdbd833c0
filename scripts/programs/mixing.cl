/* A compute-bound kernel, and the same C code as a program. Both give a sum of the results. */
enum { ITEMS = 4096, ROUNDS = 40000 };

/* A random walk. Work-items leave the loop at different times. */
static unsigned walk(unsigned item)
{
    unsigned state = item + 1, sum = 0;
    for (unsigned round = item % 1024; round < ROUNDS; round++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        sum += state * round >> 7;
    }
    return sum;
}

#ifdef __OPENCL_C_VERSION__
kernel void mixing(global unsigned *total)
{
    atomic_add(total, walk(get_global_id(0)));
}
#else
#include <stdio.h>

int main(void)
{
    unsigned total = 0;
    for (unsigned item = 0; item < ITEMS; item++)
        total += walk(item);
    printf("%u\n", total);
}
#endif

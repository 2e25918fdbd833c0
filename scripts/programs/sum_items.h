/* Sums compute(item) over ITEMS items: as a kernel in OpenCL C, and as a program in C. */
#ifdef __OPENCL_C_VERSION__
kernel void sum_items(global unsigned *total)
{
    atomic_add(total, compute(get_global_id(0)));
}
#else
#include <stdio.h>

int main(void)
{
    unsigned total = 0;
    for (unsigned item = 0; item < ITEMS; item++)
        total += compute(item);
    printf("%u\n", total);
}
#endif

/* Scattered atomics on global memory, from work-items that take different branches. */
kernel void histogram(global const float *x, global int *bins)
{
    float value = x[get_global_id(0)];
    if (value > 0)
        atomic_inc(&bins[(int)(sqrt(value) * 1000) % 256]);
}

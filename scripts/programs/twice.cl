/* The least that a launch can do. */
kernel void twice(global int *x)
{
    x[get_global_id(0)] *= 2;
}

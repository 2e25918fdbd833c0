// y = gain * x / sqrt(mean(x * x) + epsilon), over the last axis. A work-group takes one row.
kernel void rms_scale(global const float *x, global const float *gain, global float *y,
                      float epsilon, int width)
{
    local float sums[64];
    int lane = get_local_id(0), row = get_group_id(0) * width;
    float sum = 0;
    for (int i = lane; i < width; i += 64)
        sum += x[row + i] * x[row + i];
    sums[lane] = sum;
    for (int half_size = 32; half_size; half_size /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < half_size)
            sums[lane] += sums[lane + half_size];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float scale = rsqrt(sums[0] / width + epsilon);
    for (int i = lane; i < width; i += 64)
        y[row + i] = gain[i] * x[row + i] * scale;
}

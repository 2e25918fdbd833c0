#include "fit/roofline.h"

#include <math.h>

enum { STEPS_AN_OCTAVE = 16, OCTAVES_EACH_WAY = 12 };

static double roof(const npu_run_times *times, double memory_weight)
{
    return fmax(times->mac_ms, memory_weight * times->memory_ms);
}

/* For each place of the ridge, the best scale has a closed form. Of ridges that fit equally, the
 * nearest to the hardware's own wins. */
double npu_held_out_roofline_ms(const npu_measurements *table, const npu_run_times *times,
                                size_t row)
{
    double most_explained = 0, ms = 0;
    for (int i = 0; i <= 2 * OCTAVES_EACH_WAY * STEPS_AN_OCTAVE; i++) {
        int step = i % 2 ? -(i + 1) / 2 : i / 2;
        double weight = exp2((double)step / STEPS_AN_OCTAVE), sum = 0, squares = 0;
        for (size_t other = 0; other < table->count; other++) {
            if (table->rows[other].first == table->rows[row].first)
                continue;
            double ratio = roof(&times[other], weight) / table->rows[other].latency_ms;
            sum += ratio;
            squares += ratio * ratio;
        }
        if (squares > 0 && sum * sum / squares > most_explained * (1 + 1e-9)) {
            most_explained = sum * sum / squares;
            ms = sum / squares * roof(&times[row], weight);
        }
    }
    return ms;
}

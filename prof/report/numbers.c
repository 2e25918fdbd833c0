#include "prof/report/numbers.h"

#include <inttypes.h>
#include <math.h>

npu_phrase npu_count_text(uint64_t count)
{
    if (count < 1000)
        return npu_phrase_of("%" PRIu64, count);
    return npu_phrase_of("%s,%03u", npu_count_text(count / 1000).text, (unsigned)(count % 1000));
}

npu_phrase npu_figure_text(double value)
{
    if (!(value >= 1e-9 && value < 1e18))
        return npu_phrase_of("%g", value);
    if (value >= 999.95)
        return npu_count_text((uint64_t)llround(value));
    return npu_phrase_of("%.*f", 3 - (int)floor(log10(value * 1.00005)), value);
}

npu_phrase npu_percent_text(double part, double whole)
{
    double percent = whole > 0 ? 100 * part / whole : 0;
    if (percent > 0 && percent < 0.005)
        return npu_phrase_of("<0.01%%");
    return npu_phrase_of(percent > 0 && percent < 0.095 ? "%.2f%%" : "%.1f%%", percent);
}

npu_phrase npu_change_text(double before, double after)
{
    if (before == after)
        return npu_phrase_of("same");
    if (before == 0)
        return npu_phrase_of("new");
    if (fabs(after - before) < 5e-5 * before)
        return npu_phrase_of("0.0%%");
    return npu_phrase_of("%c%s", after > before ? '+' : '-',
                         npu_percent_text(fabs(after - before), before).text);
}

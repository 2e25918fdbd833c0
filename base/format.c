#include "base/format.h"

#include <stdio.h>

locale_t npu_enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

void npu_leave_c_locale(locale_t previous)
{
    locale_t c_locale = uselocale(previous);
    if (c_locale != previous)
        freelocale(c_locale);
}

size_t npu_vformat(char *out, size_t size, const char *format, va_list args)
{
    locale_t previous = npu_enter_c_locale();
    int length = vsnprintf(out, size, format, args);
    npu_leave_c_locale(previous);
    return length < 0 ? 0 : (size_t)length;
}

/* Formatting that ignores the process's locale. */
#ifndef NPU_BASE_FORMAT_H
#define NPU_BASE_FORMAT_H

#include <locale.h>
#include <stdarg.h>
#include <stddef.h>

#define NPU_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* Gives this thread the C locale, and returns the one to go back to. */
locale_t npu_enter_c_locale(void);
void npu_leave_c_locale(locale_t previous);

/* As vsnprintf in the C locale, but 0 for a failure. */
size_t npu_vformat(char *out, size_t size, const char *format, va_list args) NPU_PRINTF(3, 0);

#endif

/* A failed assertion prints its place, and the run faults. C lets this be included many times. */
#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
_Noreturn void gpnpu_assertion_failed(const char *condition, const char *file, int line);
#define assert(condition)                                                                          \
    ((condition) ? (void)0 : gpnpu_assertion_failed(#condition, __FILE__, __LINE__))
#endif

#define static_assert _Static_assert

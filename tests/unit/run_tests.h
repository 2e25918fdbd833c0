/* Ends a test program: NPU_RUN_TESTS("name", first_test, second_test). */
#ifndef NPU_TESTS_RUN_TESTS_H
#define NPU_TESTS_RUN_TESTS_H

#include <check.h>

static inline int npu_run_tests(const char *name, const TTest *const *tests, size_t count)
{
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, 120);
    for (size_t i = 0; i < count; i++)
        tcase_add_test(tcase, tests[i]);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, tcase);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}

#define NPU_RUN_TESTS(name, ...)                                                                   \
    int main(void)                                                                                 \
    {                                                                                              \
        const TTest *const tests[] = {__VA_ARGS__};                                                \
        return npu_run_tests(name, tests, sizeof tests / sizeof(const TTest *));                   \
    }

#endif

/* wick_tests [SUITE]: runs the tests of one file, or of all. */
#include <dlfcn.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/backend.h"
#include "tests/support/test.h"

enum {
    MAX_TESTS = 4096,
    TIMEOUT_SECONDS = 300,
    OPEN_FOLDERS = 16
};

static struct {
    const TTest *test;
    int count;
} tests[MAX_TESTS];
static int test_count;
static char folder[512];

void register_test(const TTest *test, int count)
{
    tests[test_count].test = test;
    tests[test_count++].count = count;
}

const char *temporary_path(const char *name)
{
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/wick-test-XXXXXX", parent ? parent : "/tmp");
        ck_assert_ptr_nonnull(mkdtemp(folder));
    }
    return scope_format("%s/%s", folder, name);
}

wk_device open_test_device(void)
{
    const char *name = getenv("WICK_TEST_DEVICE");
    wk_device device = wk_device_open(name ? name : "vulkan:0");
    wk_device_allow_fallback(device, false);
    ASSERT_OK();
    const char *layers = getenv("VK_INSTANCE_LAYERS");
    if (layers && strstr(layers, "validation"))
        ck_assert_msg(dlopen("libVkLayer_khronos_validation.so", RTLD_NOW | RTLD_NOLOAD),
                      "the validation layers were not loaded");
    return device;
}

static void close_devices(void)
{
    for (wk_device device = WK_CPU + 1; device < DEVICE_LIMIT; device++) {
        if (is_device_open(device))
            wk_device_close(device);
    }
    ASSERT_OK();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void set_up(void)
{
    wk_set_error_handler(NULL, NULL);
    wk_scope_open();
}

static void tear_down(void)
{
    if (*folder)
        nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    *folder = '\0';
    ASSERT_OK();
    scope_close_all();
    close_devices();
    wk_empty_cache();
    ck_assert_msg(wk_memory_held() == 0, "%zu bytes were leaked", wk_memory_held());
}

static bool is_in_suite(const TTest *test, const char *suite)
{
    const char *file = strrchr(test->file, '/') + 1;
    return !suite || (strncmp(file, suite, strlen(suite)) == 0 && file[strlen(suite)] == '.');
}

int main(int argc, char **argv)
{
    const char *chosen = argc > 1 ? argv[1] : NULL;
    Suite *suite = suite_create(chosen ? chosen : "wick");
    for (int i = 0; i < test_count; i++) {
        if (!is_in_suite(tests[i].test, chosen))
            continue;
        TCase *test_case = tcase_create(tests[i].test->name);
        tcase_add_checked_fixture(test_case, set_up, tear_down);
        tcase_set_timeout(test_case, TIMEOUT_SECONDS);
        tcase_add_loop_test(test_case, tests[i].test, 0, tests[i].count);
        suite_add_tcase(suite, test_case);
    }
    wk_seed(0); /* or the numbers of a test would depend on how many were forked before it */
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* LLVM's OpenMP runtime drops its own state in each process that Check forks. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libomp.so";
}
// NOLINTEND(bugprone-reserved-identifier)

/* wick devices */
#include "cli/device.h"

#include <inttypes.h>
#include <string.h>

#include "samples/comparison.h"

static bool tests;
static const char *only;

static const option options[] = {
    {.help = "Options"},
    {"--test", NULL, "hold a device's values and gradients against the CPU's", .flag = &tests},
    {"--only", "TEXT", "test only the cases whose names contain it", .text = &only},
    DEVICE_OPTIONS("the one to test (default: vulkan, which is the first GPU)"),
    {0},
};

static void print_device(const wk_device_info *info)
{
    const char *traits = format("%.1f GB", (double)info->memory / 1e9);
    traits = info->has_float64 ? listed(traits, "float64") : traits;
    traits = info->has_matrices ? listed(traits, "cooperative matrices") : traits;
    printf("%-9s %s; %s; %s\n", info->name, printable(info->model), printable(info->driver),
           traits);
    if (info->problem)
        printf("%-9s cannot be used: %s\n", "", info->problem);
    else if (info->is_software)
        printf("%-9s a software driver: it is slow, and used only when asked for by this name\n",
               "");
}

static void list_devices(void)
{
    wk_device_infos all = wk_devices();
    printf("%-9s %s, %d threads\n", "cpu", wk_isa(), wk_num_threads());
    for (int64_t i = 0; i < all.count; i++)
        print_device(&all.items[i]);
    if (all.problem)
        note("there is no other device, since %s", all.problem);
}

typedef struct test_count {
    int64_t cases, failures;
} test_count;

static void test_form(const sample_form *form, test_count *total)
{
    wk_device device = device_settings.device;
    int64_t fallbacks = wk_device_usage_of(device).fallbacks;
    test_count own = {0};
    const sample *row;
    for (int i = 0; ok() && (row = sample_for(form, i)); i++) {
        if (only && !strstr(row->name, only))
            continue;
        own.cases++;
        if (compare_with_cpu(row, form, device))
            continue;
        own.failures++;
        printf("FAILED %s\n", with_own_cures(wk_error_message()));
        wk_clear_error();
        wk_device_wait(device); /* a lost device ends the test */
    }
    fallbacks = wk_device_usage_of(device).fallbacks - fallbacks;
    printf("%-9s %4" PRId64 " of %4" PRId64 " agree%s\n", form->name, own.cases - own.failures,
           own.cases,
           fallbacks ? format("; the CPU stood in for %" PRId64 " calls of ops", fallbacks) : "");
    fflush(stdout);
    *total = (test_count){total->cases + own.cases, total->failures + own.failures};
}

static void test_device(void)
{
    device_settings.name = device_settings.name ? device_settings.name : "vulkan";
    if (!open_device())
        return;
    if (device_settings.device == WK_CPU) {
        misuse("--test holds another device against the CPU; leave out --device, or name one");
        return;
    }
    const char *name = wk_device_name(device_settings.device);
    wk_device_infos all = wk_devices();
    for (int64_t i = 0; i < all.count; i++)
        if (same_text(all.items[i].name, name))
            print_device(&all.items[i]);
    test_count total = {0};
    for (int i = 0; i < FORM_COUNT && ok(); i++)
        test_form(&sample_forms[i], &total);
    if (total.cases == 0)
        misuse("no case has \"%s\" in its name; try one such as conv", only);
    else if (total.failures > 0)
        reject("%s failed %" PRId64 " of %" PRId64 " cases; try a newer driver, or use the CPU",
               name, total.failures, total.cases);
    else if (ok())
        printf("%s agrees with the CPU in all %" PRId64 " cases\n", name, total.cases);
}

static void devices(const char *const *operands)
{
    (void)operands;
    if (tests)
        test_device();
    else if (only || device_settings.name || device_settings.forbids_fallback)
        misuse("--only, --device and --no-fallback need --test");
    else
        list_devices();
}

const command devices_command = {
    .name = "devices",
    .summary = "list the GPUs, or test one",
    .usage = "[--test [--device NAME]] [options]",
    .description =
        "Lists the devices that --device can name. With --test, it runs each op forward and\n"
        "backward on one of them, in several dtypes, sizes and layouts, and compares the\n"
        "results with the CPU's. The first test of a GPU takes minutes, since its driver\n"
        "compiles each kernel.\n",
    .options = options,
    .examples = "  wick devices\n"
                "  wick devices --test\n"
                "  wick devices --test --device vulkan:1 --only conv\n",
    .run = devices,
};

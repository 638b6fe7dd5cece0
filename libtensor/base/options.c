#include "libtensor/base/options.h"

#include <inttypes.h>
#include <string.h>

#include "libtensor/base/error.h"

enum {
    LARGEST_PLAUSIBLE_SIZE = 4096,
    MOST_LAYERS = 10000
};

static size_t size_of_options(const void *opts)
{
    size_t size;
    memcpy(&size, opts, sizeof size);
    return size;
}

void wk_opts_fill(void *opts, size_t size, const void *defaults)
{
    if (!PRESENT(opts, defaults))
        return;
    if (size < sizeof size || size > LARGEST_PLAUSIBLE_SIZE) {
        record_error(WK_ERROR_ARGUMENT, "%zu is not the size of an option struct", size);
        return;
    }
    size_t known = size_of_options(defaults);
    memset(opts, 0, size);
    memcpy(opts, defaults, size < known ? size : known);
    memcpy(opts, &size, sizeof size);
}

void wk_opts_overlay(void *resolved, const void *given, const char *type_name)
{
    if (!given || !PRESENT(resolved, type_name))
        return;
    size_t known = size_of_options(resolved);
    size_t size = size_of_options(given);
    if (size < sizeof size || size > LARGEST_PLAUSIBLE_SIZE) {
        record_error(WK_ERROR_ARGUMENT, "the options were not made by WK_OPTS or %s_init",
                     type_name);
        return;
    }
    memcpy(resolved, given, size < known ? size : known);
    memcpy(resolved, &known, sizeof known);
}

bool check_layer_count(int64_t num_layers)
{
    return (num_layers >= 1 && num_layers <= MOST_LAYERS) ||
           fail(WK_ERROR_ARGUMENT, "num_layers is %" PRId64 ", and must be from 1 to %d",
                num_layers, MOST_LAYERS);
}

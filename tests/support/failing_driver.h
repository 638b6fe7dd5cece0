/* Stands between wick and the real Vulkan driver, and makes that seem worse than it is. */
#ifndef TESTS_SUPPORT_FAILING_DRIVER_H
#define TESTS_SUPPORT_FAILING_DRIVER_H

#include <stdbool.h>

extern struct driver_flaws {
    bool has_no_loader, has_no_driver, has_no_gpu;
    bool lacks_int64, lacks_float64;
    bool is_software, is_hardware; /* whichever it really is */
    bool is_lost;                  /* from the next submission on */

    /* Counts down with each call that makes something, and at 1 that call lacks memory. */
    int calls_until_failure;
} driver_flaws;

#endif

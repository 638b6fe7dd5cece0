/* Stands in for this folder in a build without WICK_VULKAN. */
#include "libtensor/dispatch/backend.h"

static const char problem[] =
    "this libwick was built without Vulkan; build it with scripts/build, or with -DWICK_VULKAN=ON";

wk_device_infos wk_devices(void)
{
    return (wk_device_infos){.problem = failed() ? NULL : problem};
}

wk_device wk_device_open(const char *name)
{
    API_CALL;
    wk_device named;
    if (READY(name) && parse_device_name(name, &named) && named != WK_CPU)
        record_error(WK_ERROR_DEVICE, "%s", problem);
    return failed() ? WK_INFER_DEVICE : WK_CPU;
}

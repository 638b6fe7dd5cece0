#include "cli/device.h"

#include <inttypes.h>

struct device_settings device_settings;

bool open_device(void)
{
    wk_device device = device_settings.name ? wk_device_open(device_settings.name) : WK_CPU;
    if (!ok())
        return false;
    device_settings.device = device;
    return wk_device_allow_fallback(device, !device_settings.forbids_fallback) == WK_OK;
}

wk_module *moved_to_device(wk_module *model)
{
    return wk_module_to_device(model, device_settings.device) == WK_OK ? model : NULL;
}

wk_tensors copied_to_device(wk_tensors tensors)
{
    wk_tensors copies = wk_tensor_list(tensors.items, tensors.count);
    for (int64_t i = 0; i < copies.count; i++)
        ((wk_tensor **)copies.items)[i] = wk_to_device(tensors.items[i], device_settings.device);
    return copies;
}

void note_fallbacks(void)
{
    int64_t count = wk_device_usage_of(device_settings.device).fallbacks;
    if (count > 0 && ok())
        note("the CPU stood in for %s in %" PRId64 " calls of ops; --no-fallback names the first",
             wk_device_name(device_settings.device), count);
}

/* Lists the devices, and opens one by its name. */
#include "libtensor/base/scope.h"
#include "libtensor/vulkan/gpu.h"

typedef struct survey {
    vulkan vk;
    adapter *adapters;
    int count;
    const char *problem; /* why there are none */
} survey;

/* The caller stops `vk`. */
static survey survey_adapters(void)
{
    survey found = {.adapters = scope_allocate(ADAPTER_LIMIT, sizeof(adapter))};
    found.problem = found.adapters ? start_vulkan(&found.vk) : wk_error_message();
    if (found.problem)
        return found;
    found.count = list_adapters(&found.vk, found.adapters);
    if (found.count == 0)
        found.problem = "no Vulkan driver found a GPU; install your GPU's Vulkan driver";
    return found;
}

static bool is_software(const adapter *each)
{
    return each->type == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

static wk_device_info describe_adapter(const adapter *each, wk_device number)
{
    const char *problem =
        each->lacks ? scope_format("it lacks %s; try a newer driver", each->lacks) : NULL;
    return (wk_device_info){wk_device_name(number),
                            each->model,
                            each->driver,
                            problem,
                            each->memory,
                            is_software(each),
                            each->traits.has_float64,
                            each->traits.has_matrices};
}

wk_device_infos wk_devices(void)
{
    API_CALL;
    if (failed())
        return (wk_device_infos){0};
    survey found = survey_adapters();
    stop_vulkan(&found.vk);
    wk_device_info *items = failed() ? NULL : scope_allocate(ADAPTER_LIMIT, sizeof *items);
    for (int i = 0; items && i < found.count; i++)
        items[i] = describe_adapter(&found.adapters[i], i + 1);
    return failed() ? (wk_device_infos){0} : (wk_device_infos){items, found.count, found.problem};
}

static wk_device first_hardware(const survey *found)
{
    for (int i = 0; i < found->count; i++) {
        if (!is_software(&found->adapters[i]) && !found->adapters[i].lacks)
            return i + 1;
    }
    return 1; /* so that its trouble is the error */
}

static wk_device open_surveyed(survey *found, wk_device named)
{
    wk_device number = named == WK_INFER_DEVICE ? first_hardware(found) : named;
    const adapter *chosen = found->problem ? NULL : &found->adapters[number - 1];
    const char *name = wk_device_name(number);
    if (!chosen)
        record_error(WK_ERROR_DEVICE, "%s", found->problem);
    else if (number > found->count)
        record_error(WK_ERROR_DEVICE, "there is no %s; the last device is %s", name,
                     wk_device_name(found->count));
    else if (chosen->lacks)
        record_error(WK_ERROR_DEVICE, "%s (%s) lacks %s; try a newer driver, or another device",
                     name, chosen->model, chosen->lacks);
    else if (number != named && is_software(chosen))
        record_error(WK_ERROR_DEVICE,
                     "the only device is a software driver (%s), which is far slower than the CPU "
                     "is; install your GPU's Vulkan driver, or ask for \"%s\" by name",
                     chosen->model, name);
    else if (is_device_open(number) || open_gpu(&found->vk, chosen, number))
        return number;
    return WK_INFER_DEVICE;
}

wk_device wk_device_open(const char *name)
{
    API_CALL;
    wk_device named;
    if (!READY(name) || !parse_device_name(name, &named))
        return WK_INFER_DEVICE;
    if (named == WK_CPU || is_device_open(named))
        return named;
    wk_scope *scope = wk_scope_open();
    survey found = survey_adapters();
    wk_device opened = failed() ? WK_INFER_DEVICE : open_surveyed(&found, named);
    stop_vulkan(&found.vk);
    wk_scope_close(scope);
    return opened;
}

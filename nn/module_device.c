#include "nn/module_device.h"

#include <wick/device.h>

#include "libtensor/base/scope.h"
#include "libtensor/tensor/tensor.h"

wk_device device_of_module(wk_module *module)
{
    wk_scope *scope = wk_scope_open();
    wk_named_tensors lists[] = {wk_named_parameters(module), wk_named_buffers(module)};
    wk_device device = WK_CPU;
    for (int k = 0; k < COUNT_OF(lists); k++) {
        for (int64_t i = 0; i < lists[k].count && device == WK_CPU; i++)
            device = lists[k].items[i].tensor->device;
    }
    wk_scope_close(scope);
    return device;
}

wk_tensors tensors_on(wk_device device, wk_tensors tensors)
{
    wk_tensor **moved = scope_allocate((size_t)tensors.count, sizeof(wk_tensor *));
    for (int64_t i = 0; moved && tensors.items && i < tensors.count; i++)
        moved[i] = wk_to_device(tensors.items[i], device);
    return failed() ? (wk_tensors){0} : (wk_tensors){moved, tensors.count};
}

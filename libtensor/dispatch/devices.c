/* The open devices, and the public functions that are the same for every back end. */
#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/backend.h"
#include "libtensor/ops/copy.h"

static open_device *_Atomic devices[DEVICE_LIMIT];

bool is_device_open(wk_device device)
{
    return device > WK_CPU && device < DEVICE_LIMIT && devices[device];
}

open_device *find_device(wk_device device)
{
    if (is_device_open(device))
        return devices[device];
    return fail_null(WK_ERROR_DEVICE, "the device %d is not open; pass a result of wk_device_open",
                     device);
}

bool add_device(open_device *self)
{
    open_device *none = NULL;
    return atomic_compare_exchange_strong(&devices[self->number], &none, self);
}

const char *wk_device_name(wk_device device)
{
    static const char names[DEVICE_LIMIT][sizeof "vulkan:14"] = {
        "cpu",       "vulkan:0",  "vulkan:1",  "vulkan:2", "vulkan:3", "vulkan:4",
        "vulkan:5",  "vulkan:6",  "vulkan:7",  "vulkan:8", "vulkan:9", "vulkan:10",
        "vulkan:11", "vulkan:12", "vulkan:13", "vulkan:14"};
    return device >= WK_CPU && device < DEVICE_LIMIT ? names[device] : "invalid";
}

bool parse_device_name(const char *name, wk_device *device)
{
    for (*device = WK_CPU; *device < DEVICE_LIMIT; ++*device) {
        if (strcmp(name, wk_device_name(*device)) == 0)
            return true;
    }
    *device = WK_INFER_DEVICE;
    return strcmp(name, "vulkan") == 0 ||
           fail(
               WK_ERROR_DEVICE,
               "\"%s\" is not a device's name; use \"cpu\", \"vulkan\" or one such as \"vulkan:0\"",
               name);
}

wk_device wk_device_of(const wk_tensor *x)
{
    API_CALL;
    return PRESENT(x) ? x->device : WK_INFER_DEVICE;
}

/* The device is no attribute, so a trace sees a plain copy, and holds nothing of devices. */
wk_tensor *wk_to_device(wk_tensor *x, wk_device device)
{
    API_CALL;
    if (!READY(x) || !check_device(device))
        return NULL;
    if (x->device == device || x->is_number)
        return wk_share(x);
    return apply_on(device, &convert_op, INPUTS(x), &(convert_attrs){x->dtype});
}

/* NULL for the CPU too. */
static open_device *other_than_cpu(wk_device device)
{
    return device == WK_CPU ? NULL : find_device(device);
}

wk_status wk_device_close(wk_device device)
{
    API_CALL;
    open_device *self = other_than_cpu(device);
    if (!self)
        return device == WK_CPU ? WK_OK : wk_error();
    devices[device] = NULL;
    if (self->backend->close(self))
        return WK_OK;
    devices[device] = self;
    return wk_error();
}

wk_status wk_device_wait(wk_device device)
{
    API_CALL;
    open_device *self = other_than_cpu(device);
    if (self && self->backend->enter(self)) {
        self->backend->wait(self);
        self->backend->leave(self);
    }
    return wk_error();
}

wk_status wk_device_allow_fallback(wk_device device, bool allowed)
{
    API_CALL;
    open_device *self = other_than_cpu(device);
    if (self)
        self->forbids_fallback = !allowed;
    return wk_error();
}

wk_status wk_device_limit_memory(wk_device device, size_t bytes)
{
    API_CALL;
    open_device *self = other_than_cpu(device);
    if (self)
        self->backend->limit_memory(self, bytes);
    return wk_error();
}

wk_status wk_device_empty_cache(wk_device device)
{
    API_CALL;
    open_device *self = other_than_cpu(device);
    if (self)
        self->backend->empty_cache(self);
    return wk_error();
}

wk_device_usage wk_device_usage_of(wk_device device)
{
    API_CALL;
    open_device *self = other_than_cpu(device);
    if (!self)
        return (wk_device_usage){0};
    wk_device_usage usage = self->backend->usage(self);
    usage.fallbacks = self->fallbacks;
    return usage;
}

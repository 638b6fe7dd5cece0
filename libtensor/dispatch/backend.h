/* What the rest of wick knows of a device other than the CPU. Only wk_device_open leads to a back
 * end, so a static program that opens no device links none. */
#ifndef LIBTENSOR_DISPATCH_BACKEND_H
#define LIBTENSOR_DISPATCH_BACKEND_H

#include <wick/device.h>

#include "libtensor/dispatch/op.h"

enum {
    DEVICE_LIMIT = 16,       /* a wk_device is less */
    STAGING_LIMIT = 4 << 20, /* bytes */
};

typedef struct open_device {
    const struct backend *backend;
    wk_device number;
    bool repairs_fault; /* set within `enter`: kernels run only if a fault waits to be reported */
    _Atomic bool forbids_fallback;
    _Atomic int64_t fallbacks;
    _Atomic int64_t faults; /* how often kernels have met a bad value, as far as the host knows */
} open_device;

/* Memory that both the host and the device reach, under each one's address. */
typedef struct staging {
    char *on_host, *on_device;
} staging;

/* Kernels that can be queued again, on the same addresses. */
typedef struct recording recording;

/* Those that are false or NULL record an error. All work while one is pending. */
typedef struct backend {
    storage *(*allocate)(open_device *self, size_t size);

    /* Why no kernel computes this call, as in "it has float64 tensors", or NULL if one does. */
    const char *(*decline)(open_device *self, const op_call *call);

    /* The rest lie between these two, which hold other threads off. Calls nest. `enter` reports
     * what earlier kernels found wrong, and needs no `leave` if it fails. */
    bool (*enter)(open_device *self);
    void (*leave)(open_device *self);

    /* Up to STAGING_LIMIT bytes, for the kernels that are queued before the next `stage`. */
    staging (*stage)(open_device *self, size_t size);

    /* Queues the kernels of a call that is not declined, and whose operands it can reach. */
    bool (*run)(open_device *self, const op_call *call);

    bool (*wait)(open_device *self);

    /* The kernels between the first two are queued at the end, and recorded. The result is NULL,
     * with no error, if that was interrupted, as `wait` does. A replay draws new random numbers. */
    bool (*start_recording)(open_device *self);
    recording *(*end_recording)(open_device *self);
    bool (*replay)(open_device *self, recording *recorded);
    void (*interrupt_recording)(open_device *self); /* for work that no replay would repeat */

    /* These need no `enter`. */
    void (*drop_recording)(open_device *self, recording *recorded);
    void (*limit_memory)(open_device *self, size_t bytes);
    bool (*empty_cache)(open_device *self);
    wk_device_usage (*usage)(open_device *self);
    bool (*close)(open_device *self);
} backend;

/* NULL, with an error, unless that device is open. It is not for WK_CPU. */
open_device *find_device(wk_device device);

static inline bool check_device(wk_device device)
{
    return device == WK_CPU || find_device(device);
}

/* The device with a name, or WK_INFER_DEVICE for "vulkan". Any other text is an error. */
bool parse_device_name(const char *name, wk_device *device);

/* Whether a device is open, with no error. */
bool is_device_open(wk_device device);

/* Lists a device that was just opened. It is false if another thread was first. */
bool add_device(open_device *self);

#endif

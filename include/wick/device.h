/* Devices: computing on a GPU, through Vulkan. docs/devices.md has whole examples.
 *
 * An op computes where its tensors are. They must all be on one device, but for numbers, sizes and
 * CPU tensors with no dimensions. The op is queued and returns at once, and a function that gives
 * values to the program, such as wk_item, waits for them. So a bad value, such as an index out of
 * range, becomes an error in a later call: at the latest in the next that waits. From that op until
 * the error, optimizers and writes in place change nothing. */
#ifndef WICK_DEVICE_H
#define WICK_DEVICE_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_device_info {
    const char *name;    /* for wk_device_open, such as "vulkan:0" */
    const char *model;   /* as its driver calls it */
    const char *driver;  /* with its version */
    const char *problem; /* why wick cannot use it, or NULL */
    uint64_t memory;     /* in bytes */
    bool is_software;    /* a driver that computes on the CPU, far slower than wick does */
    bool has_float64;    /* without it, the CPU computes ops on float64 tensors */
    bool has_matrices;   /* wick multiplies its float16 matrices on cooperative matrix units */
} wk_device_info;

typedef struct wk_device_infos {
    const wk_device_info *items;
    int64_t count;
    const char *problem; /* why there are none, with a cure, or NULL */
} wk_device_infos;

/* The devices other than the CPU, as a list of the current scope: graphics cards, then integrated
 * GPUs, then software drivers. Having none is no error. */
wk_device_infos wk_devices(void);

/* Opens the device with a name from wk_devices. "vulkan" is the first usable one that is no
 * software driver, and "cpu" is WK_CPU. A device is opened once, for all threads, and stays open.
 * On failure the result is WK_INFER_DEVICE, with WK_ERROR_DEVICE. */
wk_device wk_device_open(const char *name);

/* Waits for a device, and gives back all that wick has of it. It fails with the error of a queued
 * op, or while a tensor or a plan is on it, and no other thread may be using it. It works while an
 * error is pending, and on a lost device, which can then be opened again. A program need not call
 * it before it exits. */
wk_status wk_device_close(wk_device device);

/* "cpu", a name such as "vulkan:0", or "invalid". */
const char *wk_device_name(wk_device device);

/* The device of `x`, or WK_INFER_DEVICE on failure. */
wk_device wk_device_of(const wk_tensor *x);

/* `x` on `device`: x itself if it is there or is a number, or else a copy, whose gradient flows
 * back to x. For a module there is wk_module_to_device. */
wk_tensor *wk_to_device(wk_tensor *x, wk_device device);

/* Returns once all ops that are queued on the device are done, with the error of any of them. */
wk_status wk_device_wait(wk_device device);

/* An op that a device has no kernel for computes on the CPU, and the profile counts that. With
 * `allowed` false, it is WK_ERROR_UNSUPPORTED instead. On WK_CPU, this does nothing, like the next
 * two functions. */
wk_status wk_device_allow_fallback(wk_device device, bool allowed);

/* Limits the bytes that wick holds on a device. An op that needs more fails with WK_ERROR_MEMORY,
 * as it does on a full device. The default, 0, is no limit. */
wk_status wk_device_limit_memory(wk_device device, size_t bytes);

/* Waits, and gives the memory that is cached for reuse back to the driver. */
wk_status wk_device_empty_cache(wk_device device);

typedef struct wk_device_usage {
    size_t used; /* the bytes of the live tensors and plans */
    size_t peak; /* the most that those have been */
    size_t held; /* those and the cache */

    /* Counts since the device was opened. */
    int64_t allocations; /* from the driver */
    int64_t waits;       /* for all queued work */
    int64_t kernels;     /* that were queued one by one, and not replayed */
    int64_t fallbacks;
} wk_device_usage;

/* What wick has used of a device. It is all 0 for WK_CPU, and on failure. */
wk_device_usage wk_device_usage_of(wk_device device);

WK_END_API

#endif

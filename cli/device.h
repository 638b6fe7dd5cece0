/* The options that put a command's model on a device. */
#ifndef CLI_DEVICE_H
#define CLI_DEVICE_H

#include "cli/command.h"

extern struct device_settings {
    const char *name;
    bool forbids_fallback;
    wk_device device; /* WK_CPU until open_device */
} device_settings;

// clang-format off
#define DEVICE_OPTIONS(purpose)                                                                    \
    {"--device", "NAME", purpose, .text = &device_settings.name},                                  \
    {"--no-fallback", NULL, "fail at an op that the device would leave to the CPU",                \
     .flag = &device_settings.forbids_fallback}
// clang-format on

#define MODEL_DEVICE_OPTIONS DEVICE_OPTIONS("compute on vulkan, or one that `wick devices` lists")

/* Opens the device that the options name, if any. */
bool open_device(void);

/* `model`, which is now on that device. */
wk_module *moved_to_device(wk_module *model);

/* The same for tensors, of which it makes copies. */
wk_tensors copied_to_device(wk_tensors tensors);

/* Says how many ops the CPU computed in the device's place, if any. */
void note_fallbacks(void);

#endif

#include "libtensor/os/system_library.h"

#include <dlfcn.h>
#include <stddef.h>

#ifdef __ANDROID__
#define VULKAN_LOADER "libvulkan.so"
#else
#define VULKAN_LOADER "libvulkan.so.1"
#endif

any_function find_vulkan_loader(void)
{
    void *library = dlopen(VULKAN_LOADER, RTLD_NOW | RTLD_LOCAL);
    union {
        void *symbol;
        any_function function;
    } found = {library ? dlsym(library, "vkGetInstanceProcAddr") : NULL};
    return found.function;
}

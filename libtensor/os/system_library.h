/* Libraries that wick can start without. */
#ifndef LIBTENSOR_OS_SYSTEM_LIBRARY_H
#define LIBTENSOR_OS_SYSTEM_LIBRARY_H

typedef void (*any_function)(void);

/* The loader's vkGetInstanceProcAddr, or NULL. The loader stays loaded, as drivers expect. */
any_function find_vulkan_loader(void);

#endif

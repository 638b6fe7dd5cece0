#include "libtensor/tensor/storage.h"

#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"
#include "libtensor/dispatch/backend.h"

storage *storage_new(size_t size)
{
    storage *memory = object_allocate(sizeof *memory + DATA_ALIGNMENT + size, NULL);
    if (memory)
        *memory = (storage){.data = align_pointer(memory + 1), .size = size};
    return memory;
}

storage *storage_new_on(wk_device device, size_t size)
{
    if (device == WK_CPU)
        return storage_new(size);
    open_device *self = find_device(device);
    return self ? self->backend->allocate(self, size) : NULL;
}

storage *storage_new_hollow(wk_device device, size_t size)
{
    storage *memory = object_allocate(sizeof *memory, NULL);
    if (memory)
        *memory = (storage){.size = size, .device = device};
    return memory;
}

static void destroy_wrapper(void *self)
{
    storage *memory = self;
    memory->free_memory(memory->owner);
}

storage *storage_wrap(void *data, size_t size, wk_destructor free_memory, void *owner)
{
    storage *memory = object_new(sizeof *memory, free_memory ? destroy_wrapper : NULL);
    if (!memory)
        return NULL;
    *memory = (storage){.data = data,
                        .size = size,
                        .host_writable = true,
                        .free_memory = free_memory,
                        .owner = owner};
    return memory;
}

#include "libtensor/tensor/storage.h"

#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"

storage *storage_new(size_t size)
{
    storage *memory = object_allocate(sizeof *memory + DATA_ALIGNMENT + size, NULL);
    if (memory)
        *memory = (storage){.data = align_pointer(memory + 1), .size = size};
    return memory;
}

storage *storage_new_hollow(size_t size)
{
    storage *memory = object_new(sizeof *memory, NULL);
    if (memory)
        memory->size = size;
    return memory;
}

static void destroy_wrapper(void *self)
{
    storage *memory = self;
    memory->free_host_memory(memory->host_user);
}

storage *storage_wrap(void *data, size_t size, wk_destructor free_host_memory, void *user)
{
    storage *memory = object_new(sizeof *memory, free_host_memory ? destroy_wrapper : NULL);
    if (!memory)
        return NULL;
    *memory = (storage){.data = data,
                        .size = size,
                        .host_writable = true,
                        .free_host_memory = free_host_memory,
                        .host_user = user};
    return memory;
}

#include "plan/replays.h"

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/backend.h"

enum {
    SLOT_COUNT = 4 /* a gradient that accumulates has two places, and its first may be held */
};

struct replays {
    open_device *device;
    size_t address_count;
    bool was_interrupted;
    int oldest;
    recording *slots[SLOT_COUNT];
    void *addresses[]; /* slot by slot */
};

static void empty_slot(replays *self, int slot)
{
    if (self->slots[slot])
        self->device->backend->drop_recording(self->device, self->slots[slot]);
    self->slots[slot] = NULL;
}

void forget_replays(replays *self)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        empty_slot(self, slot);
    self->was_interrupted = false;
}

static void destroy_replays(void *self)
{
    forget_replays(self);
}

replays *replays_new(wk_device device, size_t address_count)
{
    replays *self =
        wk_handle_new(sizeof *self + SLOT_COUNT * address_count * sizeof(void *), destroy_replays);
    if (!self)
        return NULL;
    self->device = find_device(device);
    self->address_count = address_count;
    return self->device ? self : NULL;
}

static void **addresses_in(replays *self, int slot)
{
    return self->addresses + (size_t)slot * self->address_count;
}

static recording *find_recording(replays *self, void *const *addresses)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        size_t alike = 0;
        while (alike < self->address_count && addresses_in(self, slot)[alike] == addresses[alike])
            alike++;
        if (self->slots[slot] && alike == self->address_count)
            return self->slots[slot];
    }
    return NULL;
}

static bool record(replays *self, void *const *addresses, void (*work)(void *context),
                   void *context)
{
    int slot = self->oldest;
    empty_slot(self, slot);
    if (!self->device->backend->start_recording(self->device))
        return false;
    work(context);
    self->slots[slot] = self->device->backend->end_recording(self->device);
    if (failed()) {
        empty_slot(self, slot);
        return false;
    }
    for (size_t i = 0; i < self->address_count; i++)
        addresses_in(self, slot)[i] = addresses[i];
    self->oldest = (slot + 1) % SLOT_COUNT;
    self->was_interrupted = !self->slots[slot];
    return self->slots[slot];
}

bool queue_recorded(replays *self, void *const *addresses, void (*work)(void *context),
                    void *context)
{
    if (self->was_interrupted || this_thread.profile) {
        work(context);
        return false;
    }
    open_device *device = self->device;
    if (!device->backend->enter(device))
        return false;
    recording *known = find_recording(self, addresses);
    bool is_recorded =
        known ? device->backend->replay(device, known) : record(self, addresses, work, context);
    device->backend->leave(device);
    return is_recorded;
}

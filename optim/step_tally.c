/* Keeps the parameters' counts of steps true on a device: see step_tally. */
#include <wick/copy.h>

#include "libtensor/base/object.h"
#include "libtensor/dispatch/backend.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/creation.h"
#include "optim/optimizer.h"

/* Steps before the last 64 are taken to be like the oldest of those. */
static void take_back(param_slot *slot, int64_t left_out)
{
    for (int64_t i = 0; i < left_out; i++) {
        slot->steps -= slot->steps > 0 && slot->latest_steps & 1;
        slot->latest_steps = slot->latest_steps >> 1 | (slot->latest_steps & 1ULL << 63);
    }
    slot->used = slot->steps > 0 ? slot->used : 0;
}

static void correct_counts(wk_optimizer *optimizer, step_tally *tally)
{
    wk_device device = tally->taken->device;
    int64_t faults = find_device(device)->faults;
    int64_t taken = faults == tally->faults ? tally->queued : read_integer(tally->taken, 0);
    if (taken < 0)
        return;
    for (size_t i = 0; taken < tally->queued && i < optimizer->slots.count; i++) {
        if (optimizer->slots.items[i].tallied_on == device)
            take_back(&optimizer->slots.items[i], tally->queued - taken);
    }
    *tally = (step_tally){tally->taken, taken, faults};
}

static bool has_tally(const wk_optimizer *optimizer, wk_device device)
{
    for (size_t i = 0; i < optimizer->tallies.count; i++) {
        if (optimizer->tallies.items[i].taken->device == device)
            return true;
    }
    return false;
}

static void add_tally(wk_optimizer *optimizer, wk_device device)
{
    step_tally tally = {full_on(device, NO_EXTENTS, WK_INT64, 0), 0, find_device(device)->faults};
    if (tally.taken && LIST_PUSH(&optimizer->tallies, tally))
        retain(tally.taken);
}

bool settle_tallies(wk_optimizer *optimizer)
{
    while (!failed() && optimizer->tallies.count > 0) {
        step_tally *last = &optimizer->tallies.items[optimizer->tallies.count - 1];
        if (wk_device_wait(last->taken->device) == WK_OK)
            correct_counts(optimizer, last);
        if (!failed())
            release(optimizer->tallies.items[--optimizer->tallies.count].taken);
    }
    return !failed();
}

bool prepare_tallies(wk_optimizer *optimizer)
{
    for (size_t i = 0; i < optimizer->tallies.count && !failed(); i++)
        correct_counts(optimizer, &optimizer->tallies.items[i]);
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        param_slot *slot = &optimizer->slots.items[i];
        if (slot->tallied_on != slot->parameter->device && settle_tallies(optimizer))
            slot->tallied_on = slot->parameter->device;
    }
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        wk_device device = optimizer->slots.items[i].tallied_on;
        if (device != WK_CPU && !failed() && !has_tally(optimizer, device))
            add_tally(optimizer, device);
    }
    return !failed();
}

void tally_step(wk_optimizer *optimizer)
{
    for (size_t i = 0; i < optimizer->tallies.count; i++) {
        step_tally *tally = &optimizer->tallies.items[i];
        if (wk_fill_(tally->taken, (double)(tally->queued + 1)))
            tally->queued++;
    }
}

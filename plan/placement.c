/* Laying out the block. In the order of the steps, each region takes the lowest gap that fits, so
 * memory is used again while it is still in the cache. */
#include <string.h>

#include "plan/program.h"

/* The regions in use, by rising offset. */
typedef LIST_OF(plan_region *) live_regions;

static void end_lifetimes(live_regions *live, size_t step)
{
    size_t kept = 0;
    for (size_t i = 0; i < live->count; i++) {
        if (live->items[i]->last_step >= step)
            live->items[kept++] = live->items[i];
    }
    live->count = kept;
}

static void place(plan_program *program, live_regions *live, plan_region *region)
{
    if (!region || region->kind != REGION_BLOCK || region->is_placed || region->size == 0)
        return;
    size_t size = align_size(region->size), offset = 0, at = 0;
    for (; at < live->count && live->items[at]->offset - offset < size; at++)
        offset = live->items[at]->offset + align_size(live->items[at]->size);
    if (offset + size > SIZE_MAX / 8) {
        record_error(WK_ERROR_MEMORY, "the size of the plan's block overflows");
        return;
    }
    if (!LIST_PUSH(live, region))
        return;
    memmove(live->items + at + 1, live->items + at, (live->count - 1 - at) * sizeof(plan_region *));
    live->items[at] = region;
    region->offset = offset;
    region->is_placed = true;
    if (offset + size > program->block_size)
        program->block_size = offset + size;
}

bool program_place_regions(plan_program *program)
{
    live_regions live = {0};
    for (size_t i = 0; i < program->steps.count && !failed(); i++) {
        const plan_step *step = &program->steps.items[i];
        end_lifetimes(&live, i);
        for (int j = 0; j < step_operand_count(step); j++)
            place(program, &live, step->operands[j].region);
        place(program, &live, step->scratch);
    }
    memory_free(live.items);
    return !failed();
}

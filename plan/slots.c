/* Threads each take one part of a tensor. Where tensors of several sizes overlap in turn, a thread
 * writes lines that it must first take from another core's cache. Here the values that share memory
 * share their middle, so two threads keep to their own lines, and so do more where sizes are equal.
 */
#include "plan/slots.h"

#include <stdlib.h>

#include "libtensor/base/scope.h"

enum {
    MOST_TENANTS = 8192, /* since each is compared with all others */
    SMALLEST_BLOCK = 256 * 1024,
    SMALL_GROWTH = 2 * 1024 * 1024
};

/* The first tenant of a slot is its largest, and stands for it. */
typedef struct tenant {
    plan_value *value;
    size_t size, first_step, last_step;
    size_t order, offset;
    struct tenant *next_in_slot, *next_slot;
} tenant;

typedef LIST_OF(tenant) tenant_list;

static void add_tenant(tenant_list *tenants, map *known, plan_value *value, size_t step)
{
    if (!value || value->kind != IN_BLOCK || value->size == 0 || value->host ||
        map_get(known, (uintptr_t)value) || !map_put(known, (uintptr_t)value, value))
        return;
    size_t last = value->hosts_until > value->last_step ? value->hosts_until : value->last_step;
    tenant added = {value, align_size(value->size), step, last > step ? last : step,
                    .order = tenants->count};
    (void)LIST_PUSH(tenants, added);
}

/* It is false where sizes vary, since the middles would then move. */
static bool list_tenants(tenant_list *tenants, const plan_program *program)
{
    map known = {0};
    bool varies = false;
    for (size_t i = 0; i < program->steps.count && !failed(); i++) {
        const plan_step *step = &program->steps.items[i];
        varies |= step->call.sizes_vary;
        for (int j = 0; j < step->call.output_count; j++)
            add_tenant(tenants, &known, step_output(step, j), i);
        add_tenant(tenants, &known, step->scratch, i);
    }
    map_free(&known);
    return !failed() && !varies && tenants->count > 0 && tenants->count <= MOST_TENANTS;
}

static int largest_first(const void *first, const void *second)
{
    const tenant *a = first, *b = second;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static bool has_room_for(const tenant *slot, const tenant *own)
{
    while (slot && (slot->last_step < own->first_step || slot->first_step > own->last_step))
        slot = slot->next_in_slot;
    return !slot;
}

/* Gives each tenant its offset, and returns the size of all slots. */
static size_t fill_slots(tenant *tenants, size_t count)
{
    tenant *slots = NULL;
    size_t total = 0;
    qsort(tenants, count, sizeof *tenants, largest_first);
    for (tenant *own = tenants; own < tenants + count && total < SIZE_MAX / 4; own++) {
        tenant **link = &slots;
        while (*link && !has_room_for(*link, own))
            link = &(*link)->next_slot;
        tenant *slot = *link;
        if (slot) {
            own->offset =
                slot->offset + (slot->size - own->size) / 2 / DATA_ALIGNMENT * DATA_ALIGNMENT;
            own->next_in_slot = slot->next_in_slot;
            slot->next_in_slot = own;
        } else {
            own->offset = total;
            total += own->size;
            *link = own;
        }
    }
    return total;
}

static void move_values(plan_program *program, const tenant_list *tenants)
{
    for (size_t i = 0; i < tenants->count; i++)
        tenants->items[i].value->offset = tenants->items[i].offset;
    for (size_t i = 0; i < program->values.count; i++) {
        plan_value *value = program->values.items[i];
        if (value->kind == IN_BLOCK && value->host)
            value->offset = value->host->offset;
    }
}

static size_t affordable_growth(size_t size)
{
    size_t of_small_block = size < SMALL_GROWTH ? size : SMALL_GROWTH;
    return size / 4 > of_small_block ? size / 4 : of_small_block;
}

void place_in_slots(plan_program *program)
{
    tenant_list tenants = {0};
    if (program->threads > 1 && program->block_size >= SMALLEST_BLOCK &&
        list_tenants(&tenants, program)) {
        size_t total = fill_slots(tenants.items, tenants.count);
        if (total <= program->block_size + affordable_growth(program->block_size)) {
            move_values(program, &tenants);
            program->block_size = total;
        }
    }
    memory_free(tenants.items);
}

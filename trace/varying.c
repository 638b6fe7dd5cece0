#include "trace/varying.h"

#include <string.h>

#include "libtensor/base/scope.h"
#include "trace/recording.h"

static uint64_t key_of(const varying_place *place)
{
    const uint64_t parts[] = {(uintptr_t)place->op, (uint64_t)place->ordinal, place->offset};
    return hash_bytes(0, parts, sizeof parts);
}

varying_place *find_place(const varying_places *places, const varying_place *wanted)
{
    uintptr_t number = (uintptr_t)map_get(&places->by_key, key_of(wanted));
    return number ? &places->items[number - 1] : NULL;
}

static bool index_place(varying_places *places, size_t index)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the list moves as it grows
    return map_put(&places->by_key, key_of(&places->items[index]), (void *)(index + 1));
}

bool add_place(varying_places *places, varying_place added)
{
    while (places->count > 0 && places->items[places->count - 1].moment > added.moment)
        map_put(&places->by_key, key_of(&places->items[--places->count]), NULL);
    return LIST_PUSH(places, added) && index_place(places, places->count - 1);
}

static void make_varying(recorder *self, trace_value *value, const varying_place *place)
{
    value->varying = place;
    value->causes.axes = self->subject->varying->axes;
    self->trace->varying_values[place - self->subject->varying->items] = value;
}

void vary_constant(recorder *self, trace_value *constant)
{
    const varying_places *places = self->subject->varying;
    constant->ordinal = self->constant_count++;
    const varying_place *place =
        places ? find_place(places, &(varying_place){.ordinal = constant->ordinal}) : NULL;
    if (place)
        make_varying(self, constant, place);
}

/* The value for the 8 bytes of an attribute, if it is at a varying place. */
static trace_value *varying_attr_value(recorder *self, const trace_node *node, const void *number,
                                       wk_dtype dtype)
{
    size_t offset = (size_t)((const char *)number - (const char *)node->attrs);
    const varying_place *place = find_place(
        self->subject->varying, &(varying_place){node->op, node->ordinal, .offset = offset});
    wk_tensor *x = place ? tensor_new(dtype, WK_NO_DIMS) : NULL;
    recorded_value *added = x ? add_value(self, x) : NULL;
    if (!added)
        return NULL;
    memcpy(x->data, number, sizeof(int64_t));
    added->value.body = NULL;
    added->value.constant = arena_retain(self->trace->memory, x);
    make_varying(self, &added->value, place);
    return failed() ? NULL : &added->value;
}

static void vary_extent(recorder *self, const trace_node *node, extent *size)
{
    size_causes causes = causes_of(*size);
    if (causes.data || causes.axes & ~self->subject->varying->axes)
        return;
    trace_value *value = varying_attr_value(self, node, &size->concrete, WK_INT64);
    const extent *elements = value ? elements_of(self, value, value->constant) : NULL;
    if (elements)
        *size = elements[0];
}

static void vary_real(recorder *self, trace_node *node, size_t offset)
{
    trace_value *value =
        varying_attr_value(self, node, (const char *)node->attrs + offset, WK_FLOAT64);
    varying_attr attr = {offset, value, node->varying_attrs};
    if (value)
        node->varying_attrs = arena_copy(self->trace->memory, &attr, 1, sizeof attr);
}

void vary_attrs(recorder *self, trace_node *node)
{
    if (!self->subject->varying || !node->op->fields)
        return;
    int *count = map_get(&self->call_counts, (uintptr_t)node->op);
    if (!count) {
        count = arena_allocate(self->trace->memory, 1, sizeof *count);
        if (!count || !map_put(&self->call_counts, (uintptr_t)node->op, count))
            return;
    }
    node->ordinal = (*count)++;
    extent *sizes[MOST_ATTR_EXTENTS];
    for (int i = find_attr_extents(node->op, node->attrs, sizes); i-- > 0;)
        vary_extent(self, node, sizes[i]);
    for (const attr_field *field = node->op->fields; field->name; field++) {
        if (field->kind == ATTR_REAL)
            vary_real(self, node, field->offset);
    }
}

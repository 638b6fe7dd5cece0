#include "plan/training_places.h"

#include <string.h>
#include <wick/autograd.h>
#include <wick/device.h>

#include "autograd/backward.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/transfer.h"
#include "plan/fit.h"
#include "plan/replays.h"

typedef struct place {
    wk_tensor *tensor; /* retained */
    size_t offset;
} place;

/* Where an output of the graph goes: to the gradient of `leaf`, or into `target`. */
typedef struct destination {
    grad_record *leaf;
    wk_tensor *target;
    size_t first_place, place_count;
    wk_tensor *chosen; /* retained during a step */
} destination;

typedef struct state_place {
    size_t slot, place;
    int state;
} state_place;

struct training_places {
    wk_optimizer *optimizer;
    LIST_OF(place) all;
    LIST_OF(destination) outputs;
    LIST_OF(state_place) states;
    size_t size;
    bool is_callers;

    wk_device device;
    replays *writes; /* on a device: of what the model wrote */
};

static void move_out(wk_tensor *x)
{
    storage *own = storage_new(dense_bytes(x));
    if (!own)
        return;
    x->data = memcpy(own->data, x->data, own->size);
    release(x->storage);
    x->storage = own;
}

static void destroy_places(void *self)
{
    training_places *places = self;
    for (size_t i = 0; i < places->all.count; i++) {
        wk_tensor *x = places->all.items[i].tensor;
        if (places->is_callers && reference_count(x) > 1)
            move_out(x);
        x->is_lent = false;
        release(x);
    }
    for (size_t i = 0; i < places->outputs.count; i++) {
        release(places->outputs.items[i].leaf);
        release(places->outputs.items[i].target);
    }
    release(places->optimizer);
    release(places->writes);
    memory_free(places->all.items);
    memory_free(places->outputs.items);
    memory_free(places->states.items);
}

/* ---- Laying out ---- */

static wk_tensor *describe_like(const training_places *places, const wk_tensor *model,
                                wk_dtype dtype)
{
    wk_tensor *x = tensor_describe(dtype, model->sizes, model->rank);
    if (x) {
        tensor_order_like(x, model);
        x->device = (uint8_t)places->device;
    }
    return x;
}

static bool add_place(training_places *places, const wk_tensor *model, wk_dtype dtype)
{
    wk_tensor *x = describe_like(places, model, dtype);
    if (!x || !LIST_PUSH(&places->all, (place){x, places->size}))
        return false;
    retain(x);
    places->size += align_size(dense_bytes(x));
    return true;
}

static void add_output(training_places *places, destination to, const wk_tensor *model)
{
    to.first_place = places->all.count;
    for (size_t i = 0; i < to.place_count; i++)
        add_place(places, model, model->dtype);
    if (LIST_PUSH(&places->outputs, to)) {
        retain(to.leaf);
        retain(to.target);
    }
}

static void add_states(training_places *places, const param_slot *slot)
{
    const wk_optimizer *optimizer = places->optimizer;
    unsigned needed = optimizer->kind->update ? slot_needed_states(optimizer, slot) : 0;
    for (int k = 0; needed >> k; k++) {
        state_place entry = {(size_t)(slot - optimizer->slots.items), places->all.count, k};
        if (needed >> k & 1 &&
            add_place(places, slot->parameter, widened_dtype(slot->parameter->dtype)))
            (void)LIST_PUSH(&places->states, entry);
    }
}

static void check_leaf_device(const training_places *places, const grad_record *leaf)
{
    wk_device own = leaf->edge.node->outputs[0].device;
    if (own != places->device)
        record_error(WK_ERROR_DEVICE,
                     "a tensor that requires a gradient is on %s, and the plan on %s; move it "
                     "there, as with wk_module_to_device, or freeze it",
                     wk_device_name(own), wk_device_name(places->device));
}

/* No step clears the gradient of a leaf outside the optimizer, so that one accumulates too. */
static void add_gradients(training_places *places, const training_trace *step, bool accumulates)
{
    map slots = {0};
    for (size_t i = 0; i < places->optimizer->slots.count; i++) {
        param_slot *slot = &places->optimizer->slots.items[i];
        if (slot->parameter->record)
            map_put(&slots, (uintptr_t)slot->parameter->record, slot);
    }
    bool trains = false;
    for (size_t i = 0; i < step->gradients.count && !failed(); i++) {
        leaf_gradient found = step->gradients.items[i];
        const param_slot *slot = map_get(&slots, (uintptr_t)found.leaf);
        check_leaf_device(places, found.leaf);
        add_output(places, (destination){found.leaf, .place_count = accumulates || !slot ? 2 : 1},
                   found.grad);
        if (slot)
            add_states(places, slot);
        trains |= slot != NULL;
    }
    map_free(&slots);
    if (!trains)
        record_error(WK_ERROR_ARGUMENT, "the loss depends on none of the optimizer's parameters");
}

training_places *places_new(const wk_trace *graph, wk_optimizer *optimizer, bool accumulates)
{
    const training_trace *step = graph->training;
    wk_scope *scope = wk_scope_open();
    training_places *places = wk_handle_new(sizeof *places, destroy_places);
    if (places) {
        places->optimizer = retain(optimizer);
        places->device = graph->device;
        add_gradients(places, step, accumulates);
    }
    for (size_t i = 0; places && !failed() && i < step->written.count; i++) {
        wk_tensor *target = step->written.items[i];
        add_output(places, (destination){.target = target, .place_count = 1}, target);
    }
    if (places && places->device && step->written.count > 0 && !failed())
        places->writes = retain(replays_new(places->device, 0));
    return wk_scope_return(scope, failed() ? NULL : places);
}

size_t places_size(const training_places *places)
{
    return places->size;
}

const wk_tensor *places_layout(const training_places *places, size_t index)
{
    return places->all.items[places->outputs.items[index].first_place].tensor;
}

static void release_block(void *block)
{
    release(block);
}

static bool lies_in(const wk_tensor *x, const storage *block)
{
    return x && x->numel > 0 && (uintptr_t)x->data - (uintptr_t)block->data < block->size;
}

static bool check_block_is_free(const wk_optimizer *optimizer, const storage *block)
{
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        const param_slot *slot = &optimizer->slots.items[i];
        bool is_used = lies_in(slot->parameter, block) || lies_in(slot_grad(slot), block);
        for (int k = 0; k <= GRAD_SUM; k++)
            is_used |= lies_in(slot->tensors[k], block);
        if (is_used)
            return fail(WK_ERROR_ARGUMENT,
                        "the block holds parameter %zu, its gradient or its state; release the "
                        "plan that has the block, or pass another",
                        i);
    }
    return true;
}

bool places_bind(training_places *places, storage *block, size_t offset, bool is_callers)
{
    if (!check_block_is_free(places->optimizer, block))
        return false;
    for (size_t i = 0; i < places->all.count; i++) {
        place at = places->all.items[i];
        storage *part = storage_wrap(block->data + offset + at.offset, dense_bytes(at.tensor),
                                     release_block, block);
        if (!part)
            return false;
        retain(block);
        part->host_writable = false;
        part->device = block->device;
        at.tensor->storage = part;
        at.tensor->data = part->data;
        at.tensor->is_lent = true;
    }
    places->is_callers = is_callers;
    return true;
}

/* ---- Lending ---- */

/* The tensor of a place that nobody else holds, as good as new; or NULL. */
static wk_tensor *reclaim(const training_places *places, size_t index)
{
    wk_tensor *x = places->all.items[index].tensor;
    if (reference_count(x) > 1 || reference_count(x->storage) > 1)
        return NULL;
    release(x->record);
    x->record = NULL;
    x->requires_grad = x->storage->host_writable = false;
    x->serial = next_serial();
    return x;
}

/* With no `state`, it gets zeros. */
static bool fill_place(const wk_tensor *x, const wk_tensor *state)
{
    wk_tensor zero = dense_tensor_over(&(double){0}, x->dtype, &(wk_tensor){.numel = 1});
    return transfer_elements(x, state ? state : &zero);
}

void places_take_state(training_places *places)
{
    for (size_t i = 0; i < places->states.count && !places->optimizer->updating; i++) {
        state_place entry = places->states.items[i];
        wk_tensor **state = &places->optimizer->slots.items[entry.slot].tensors[entry.state];
        bool can_move = !*state || (!(*state)->is_lent && is_unshared(*state));
        wk_tensor *x = can_move ? reclaim(places, entry.place) : NULL;
        if (x && fill_place(x, *state))
            replace_retained(state, x);
    }
}

static wk_tensor *choose_place(const training_places *places, const destination *to)
{
    for (size_t i = 0; i < to->place_count; i++) {
        wk_tensor *x = reclaim(places, to->first_place + i);
        if (x)
            return retain(x);
    }
    const wk_tensor *model = places->all.items[to->first_place].tensor;
    wk_scope *scope = wk_scope_open();
    wk_tensor *x = describe_like(places, model, model->dtype);
    x = x && tensor_allocate(x, false) ? retain(x) : NULL;
    wk_scope_close(scope);
    return x;
}

bool places_begin_step(training_places *places, void **ports)
{
    for (size_t i = 0; i < places->outputs.count; i++) {
        destination *to = &places->outputs.items[i];
        if (to->leaf && to->leaf->edge.node->outputs[0].collector != to->leaf)
            return fail(WK_ERROR_TRACE,
                        "a parameter has been frozen since the plan was made; make a new plan");
        to->chosen = choose_place(places, to);
        if (!to->chosen)
            return false;
        ports[i] = to->chosen->data;
    }
    return true;
}

static void write_targets(void *context)
{
    const training_places *places = context;
    for (size_t i = 0; i < places->outputs.count && !failed(); i++) {
        const destination *to = &places->outputs.items[i];
        if (to->target)
            overwrite_elements(to->target, to->chosen);
    }
}

/* Neither a target nor its place ever moves. */
static void write_or_replay(training_places *places)
{
    for (size_t i = 0; i < places->outputs.count; i++) {
        if (places->outputs.items[i].target)
            places->outputs.items[i].target->storage->version++;
    }
    if (places->writes)
        queue_recorded(places->writes, NULL, write_targets, places);
    else
        write_targets(places);
}

void places_end_step(training_places *places)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    this_thread.autocast = 0;
    for (size_t i = 0; i < places->outputs.count && !failed(); i++) {
        destination *to = &places->outputs.items[i];
        if (to->leaf)
            give_to_leaf(to->leaf, &to->chosen);
    }
    if (!failed())
        write_or_replay(places);
    for (size_t i = 0; i < places->outputs.count; i++) {
        release(places->outputs.items[i].chosen);
        places->outputs.items[i].chosen = NULL;
    }
    wk_scope_close(scope);
}

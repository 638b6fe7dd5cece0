/* Elements cross between the host and a device through staging memory, a piece at a time. The host
 * converts dtypes, and the device's copy kernel undoes strides. */
#include "libtensor/dispatch/transfer.h"

#include <math.h>

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/lines.h"
#include "libtensor/dispatch/backend.h"
#include "libtensor/ops/copy.h"

typedef struct transfer {
    open_device *device;
    bool overwrites;
} transfer;

static op_call copy_call(wk_tensor **operands)
{
    return (op_call){&copy_op, .inputs = operands, .outputs = operands, .input_count = 2,
                     .output_count = 1};
}

static bool can_copy_within(open_device *device, wk_tensor to, wk_tensor from)
{
    op_call call = copy_call(WK_ARRAY(wk_tensor *, &to, &from));
    return !device->backend->decline(device, &call);
}

static bool copy_within(const transfer *job, wk_tensor to, wk_tensor from)
{
    op_call call = copy_call(WK_ARRAY(wk_tensor *, &to, &from));
    call.overwritten = job->overwrites ? &to : NULL;
    return job->device->backend->run(job->device, &call);
}

/* The two faces of a dense tensor in staging memory, with the shape and order of `model`. */
typedef struct staged_tensor {
    wk_tensor on_host, on_device;
} staged_tensor;

static staged_tensor stage_like(const transfer *job, const wk_tensor *model, wk_dtype dtype)
{
    staging memory =
        job->device->backend->stage(job->device, (size_t)(model->numel * dtypes[dtype].size));
    staged_tensor staged = {.on_host = dense_tensor_over(memory.on_host, dtype, model)};
    tensor_order_like(&staged.on_host, model);
    staged.on_device = staged.on_host;
    staged.on_device.data = memory.on_device;
    return staged;
}

static bool upload(const transfer *job, const wk_tensor *to, const wk_tensor *from)
{
    wk_tensor distinct = distinct_part(from);
    staged_tensor staged = stage_like(job, same_shape(&distinct, to) ? to : &distinct, to->dtype);
    if (!staged.on_host.data)
        return false;
    copy_elements(&staged.on_host, &distinct);
    return copy_within(job, *to, staged.on_device);
}

static bool download(const transfer *job, const wk_tensor *to, const wk_tensor *from)
{
    wk_tensor distinct = distinct_part(from);
    staged_tensor staged = stage_like(job, same_shape(&distinct, to) ? to : &distinct, from->dtype);
    if (!staged.on_host.data || !copy_within(job, staged.on_device, distinct) ||
        !job->device->backend->wait(job->device))
        return false;
    copy_elements(to, &staged.on_host);
    return true;
}

/* `x` with the shape of `model`, to which it broadcasts. */
static wk_tensor broadcast_like(const wk_tensor *x, const wk_tensor *model)
{
    wk_tensor wide = *model;
    wide.data = x->data;
    wide.dtype = x->dtype;
    wide.device = x->device;
    wide.contiguous = x->contiguous && x->numel == model->numel;
    for (int d = 0, own = x->rank - model->rank; d < model->rank; d++, own++)
        wide.strides[d] = own >= 0 && x->sizes[own] > 1 ? x->strides[own] : 0;
    return wide;
}

static int outermost_dim(const wk_tensor *x)
{
    int outermost = 0;
    for (int d = 0; d < x->rank; d++) {
        if (x->sizes[outermost] == 1 || (x->sizes[d] > 1 && x->strides[d] > x->strides[outermost]))
            outermost = d;
    }
    return outermost;
}

/* The tensor of the two that is too large for one kernel or for the staging memory, or NULL. */
static const wk_tensor *too_large(const wk_tensor *to, const wk_tensor *from)
{
    const wk_tensor *on_device = to->device ? to : from;
    if (to->device != from->device &&
        distinct_part(from).numel * element_size(on_device) > STAGING_LIMIT)
        return from;
    if (to->device && span_of(to) > INT32_MAX)
        return to;
    return from->device && span_of(from) > INT32_MAX ? from : NULL;
}

/* The two have one shape. */
static bool transfer_pieces(const transfer *job, const wk_tensor *to, const wk_tensor *from)
{
    const wk_tensor *large = too_large(to, from);
    if (!large && to->device == from->device)
        return copy_within(job, *to, *from);
    if (!large)
        return (to->device ? upload : download)(job, to, from);
    int dim = outermost_dim(large);
    int64_t half = to->sizes[dim] / 2, rest = to->sizes[dim] - half;
    wk_tensor pieces[] = {part_of(to, dim, 0, half, 1), part_of(from, dim, 0, half, 1),
                          part_of(to, dim, half, rest, 1), part_of(from, dim, half, rest, 1)};
    return transfer_pieces(job, &pieces[0], &pieces[1]) &&
           transfer_pieces(job, &pieces[2], &pieces[3]);
}

static bool transfer_with(const wk_tensor *to, const wk_tensor *from, bool overwrites);

static bool transfer_through_host(const wk_tensor *to, const wk_tensor *from, bool overwrites)
{
    storage *memory = storage_new((size_t)(from->numel * element_size(from)));
    if (!memory)
        return false;
    wk_tensor held = dense_tensor_over(memory->data, from->dtype, from);
    bool done = transfer_with(&held, from, false) && transfer_with(to, &held, overwrites);
    release(memory);
    return done;
}

static bool transfer_with(const wk_tensor *to, const wk_tensor *from, bool overwrites)
{
    if (to->numel == 0)
        return true;
    if (!to->device && !from->device) {
        copy_elements(to, from);
        return true;
    }
    transfer job = {find_device(to->device ? to->device : from->device), overwrites};
    if (!job.device)
        return false;
    if (to->device && from->device &&
        (to->device != from->device ||
         (to->dtype != from->dtype && !can_copy_within(job.device, *to, *from))))
        return transfer_through_host(to, from, overwrites);
    if (!job.device->backend->enter(job.device))
        return false;
    wk_tensor source = broadcast_like(from, to);
    bool done = transfer_pieces(&job, to, &source);
    job.device->backend->leave(job.device);
    return done;
}

bool transfer_elements(const wk_tensor *to, const wk_tensor *from)
{
    return transfer_with(to, from, false);
}

bool overwrite_elements(const wk_tensor *to, const wk_tensor *from)
{
    return transfer_with(to, from, true);
}

/* A vector over `count` elements, from `offset` after the first of `x`, whatever its strides. */
static wk_tensor elements_from(const wk_tensor *x, int64_t offset, int64_t count)
{
    return (wk_tensor){(char *)x->data + offset * element_size(x),
                       x->dtype,
                       .rank = 1,
                       .numel = count,
                       .contiguous = true,
                       .device = x->device,
                       .sizes = {count},
                       .strides = {1}};
}

wk_tensor *twin_on(wk_device device, const wk_tensor *x)
{
    if (!x || x->device == device)
        return (wk_tensor *)x;
    size_t size = (size_t)(span_of(x) * element_size(x));
    wk_tensor *twin = tensor_describe(x->dtype, x->sizes, x->rank);
    storage *memory = !twin          ? NULL
                      : is_hollow(x) ? storage_new_hollow(device, size)
                                     : storage_new_on(device, size);
    if (!memory)
        return NULL;
    tensor_attach(twin, memory, 0, x->strides);
    release(memory);
    twin->serial = x->serial;
    if (is_hollow(x))
        return twin;
    wk_tensor to = elements_from(twin, 0, span_of(x)), from = elements_from(x, 0, span_of(x));
    return transfer_elements(&to, &from) ? twin : NULL;
}

/* The element itself, or its copy in `room`, or NULL on failure. */
static const void *find_element(const wk_tensor *x, int64_t offset, int64_t *room)
{
    if (!x->device)
        return (const char *)x->data + offset * element_size(x);
    wk_tensor from = elements_from(x, offset, 1), to = dense_tensor_over(room, x->dtype, &from);
    return transfer_elements(&to, &from) ? room : NULL;
}

double read_real(const wk_tensor *x, int64_t offset)
{
    const void *element = find_element(x, offset, &(int64_t){0});
    return element ? load_real(x->dtype, element) : NAN;
}

int64_t read_integer(const wk_tensor *x, int64_t offset)
{
    const void *element = find_element(x, offset, &(int64_t){0});
    return element ? load_integer(x->dtype, element) : -1;
}

#include "libtensor/dispatch/profile.h"

#include <stdlib.h>
#include <string.h>

#include "libtensor/base/map.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/dispatch/on_device.h"
#include "libtensor/os/clock.h"

struct wk_profile {
    map rows; /* by op */
};

static void destroy_profile(void *self)
{
    wk_profile *profile = self;
    for (size_t i = 0; i < profile->rows.capacity; i++)
        memory_free(profile->rows.entries[i].value);
    map_free(&profile->rows);
}

wk_profile *wk_profile_start(void)
{
    API_CALL;
    if (this_thread.profile)
        return fail_null(WK_ERROR_ARGUMENT, "this thread already has a running profile");
    this_thread.profile =
        failed() ? NULL
                 : retain(wk_handle_new_of("wk_profile", sizeof(wk_profile), destroy_profile));
    return this_thread.profile;
}

void wk_profile_stop(wk_profile *profile)
{
    API_CALL;
    if (!OPTIONAL(profile) || profile != this_thread.profile)
        return;
    this_thread.profile = NULL;
    release(profile);
}

double profile_clock(void)
{
    return 1e-9 * (double)wall_clock();
}

static wk_profile_row *row_for(wk_profile *profile, const op_def *op)
{
    wk_profile_row *row = map_get(&profile->rows, (uintptr_t)op);
    if (row)
        return row;
    row = memory_zeroed(1, sizeof *row);
    if (row && map_put(&profile->rows, (uintptr_t)op, row)) {
        row->op = op->name;
        return row;
    }
    memory_free(row);
    return NULL;
}

void profile_count(wk_profile *profile, const op_call *call, double seconds)
{
    wk_profile_row *row = row_for(profile, call->op);
    if (!row)
        return;
    size_t bytes = call->scratch_size + (call->packs_once ? 0 : call->packed_size);
    for (int i = 0; i < call->output_count; i++) {
        if (call->outputs[i])
            bytes += (size_t)(call->outputs[i]->numel * element_size(call->outputs[i]));
    }
    row->calls++;
    row->fallbacks += reason_for_fallback(call) != NULL;
    row->seconds += seconds;
    row->flops += 2 * multiply_adds_of(call);
    row->peak_bytes = bytes > row->peak_bytes ? bytes : row->peak_bytes;
}

static int slowest_first(const void *first, const void *second)
{
    const wk_profile_row *a = first, *b = second;
    if (a->seconds == b->seconds)
        return strcmp(a->op, b->op);
    return a->seconds > b->seconds ? -1 : 1;
}

wk_profile_rows wk_profile_ops(const wk_profile *profile)
{
    API_CALL;
    wk_profile_row *rows =
        PRESENT(profile) ? scope_allocate(profile->rows.count, sizeof *rows) : NULL;
    if (!rows)
        return (wk_profile_rows){0};
    size_t count = 0;
    for (size_t i = 0; i < profile->rows.capacity; i++) {
        if (profile->rows.entries[i].value)
            rows[count++] = *(const wk_profile_row *)profile->rows.entries[i].value;
    }
    qsort(rows, count, sizeof *rows, slowest_first);
    return (wk_profile_rows){rows, (int64_t)count};
}

/* Whole numbers need no decimal point, which would follow the locale. */
static void append_row(text_builder *text, wk_profile_row row, double total_seconds)
{
    text_append(text, "%-26s %9" PRId64 " %12.0f %5.0f%%", row.op, row.calls, row.seconds * 1e6,
                total_seconds > 0 ? 100 * row.seconds / total_seconds : 0);
    if (row.flops > 0 && row.seconds > 0)
        text_append(text, " %8.0f", row.flops / row.seconds / 1e9);
    else
        text_append(text, " %8s", "-");
    text_append(text, " %10zu", (row.peak_bytes + 1023) / 1024);
    if (row.fallbacks > 0)
        text_append(text, "  %" PRId64 " on the CPU", row.fallbacks);
}

const char *wk_profile_to_string(const wk_profile *profile)
{
    API_CALL;
    wk_profile_rows rows = wk_profile_ops(profile);
    if (!rows.items)
        return NULL;
    wk_profile_row total = {.op = "total"};
    for (int64_t i = 0; i < rows.count; i++) {
        total.calls += rows.items[i].calls;
        total.fallbacks += rows.items[i].fallbacks;
        total.seconds += rows.items[i].seconds;
        total.flops += rows.items[i].flops;
        if (rows.items[i].peak_bytes > total.peak_bytes)
            total.peak_bytes = rows.items[i].peak_bytes;
    }
    text_builder text = {0};
    text_append(&text, "%-26s %9s %12s %6s %8s %10s\n", "op", "calls", "time us", "share",
                "GFLOP/s", "peak KiB");
    for (int64_t i = 0; i < rows.count; i++) {
        append_row(&text, rows.items[i], total.seconds);
        text_append(&text, "\n");
    }
    append_row(&text, total, total.seconds);
    return text_finish(&text);
}

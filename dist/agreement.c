#include "dist/agreement.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static uint64_t digest_of(uint64_t digest, const char *text)
{
    for (; *text; text++)
        digest = (digest ^ (unsigned char)*text) * 0x100000001b3U;
    return digest;
}

void summarize(call_summary *call, const char *format, ...)
{
    char part[sizeof call->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(part, sizeof part, format, arguments);
    va_end(arguments);
    call->digest = digest_of(call->digest, part);
    size_t used = strlen(call->text);
    size_t fitting = strnlen(part, sizeof call->text - 1 - used);
    memcpy(call->text + used, part, fitting);
    call->text[used + fitting] = '\0';
}

void summarize_tensor(call_summary *call, const wk_tensor *x)
{
    if (!x) {
        wk_fail(WK_ERROR_ARGUMENT, "%s: the tensor is NULL", call->text);
        return;
    }
    wk_dims shape = wk_shape(x);
    summarize(call, " %s[", wk_dtype_name(wk_dtype_of(x)));
    for (int d = 0; d < shape.count; d++)
        summarize(call, "%s%lld", d > 0 ? ", " : "", (long long)shape.items[d]);
    summarize(call, "]");
}

/* One MPI_MAX over these gives all that the ranks need to know. */
typedef struct vote {
    int64_t failed_rank; /* -1 for none */
    int64_t digest, negated_digest;
    int64_t outside_step;
} vote;

static bool reduce_to_largest(const wk_process_group *group, void *values, size_t size)
{
    return mpi_succeeded(MPI_Allreduce(MPI_IN_PLACE, values, (int)(size / sizeof(int64_t)),
                                       MPI_INT64_T, MPI_MAX, group->communicator));
}

static bool share_from(const wk_process_group *group, int64_t rank, void *bytes, size_t size)
{
    return mpi_succeeded(MPI_Bcast(bytes, (int)size, MPI_BYTE, (int)rank, group->communicator));
}

static void share_failure(const wk_process_group *group, int64_t rank)
{
    struct {
        wk_status status;
        char message[900];
    } report = {wk_error(), ""};
    snprintf(report.message, sizeof report.message, "%s", wk_error_message());
    if (share_from(group, rank, &report, sizeof report))
        wk_fail(report.status, "rank %d failed: %s", (int)rank, report.message);
}

static void share_disagreement(const wk_process_group *group, const call_summary *call,
                               bool has_largest_digest)
{
    int64_t ranks[2] = {has_largest_digest ? -1 : group->rank,
                        has_largest_digest ? group->rank : -1};
    call_summary calls[2] = {*call, *call};
    if (reduce_to_largest(group, ranks, sizeof ranks) &&
        share_from(group, ranks[0], &calls[0], sizeof *calls) &&
        share_from(group, ranks[1], &calls[1], sizeof *calls))
        wk_fail(WK_ERROR_SHAPE, "the ranks disagree: rank %d calls %s, but rank %d calls %s%s",
                (int)ranks[0], calls[0].text, (int)ranks[1], calls[1].text,
                strcmp(calls[0].text, calls[1].text) == 0 ? "... (they differ further on)" : "");
}

bool agree(const wk_process_group *group, const call_summary *call)
{
    if (!group || !mpi_is_running())
        return wk_error() == WK_OK;
    int64_t digest = (int64_t)(digest_of(call->digest, call->text) >> 1);
    vote all;
    do {
        all = (vote){wk_error() == WK_OK ? -1 : group->rank, digest, -digest, !call->starts_step};
        if (!reduce_to_largest(group, &all, sizeof all))
            return false;
        if (all.failed_rank >= 0)
            share_failure(group, all.failed_rank);
        else if (all.digest != -all.negated_digest)
            share_disagreement(group, call, digest == all.digest);
    } while (call->starts_step && all.outside_step && all.failed_rank >= 0);
    return wk_error() == WK_OK;
}

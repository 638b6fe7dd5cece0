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

/* All these are nonblocking, since a farewell must be, and the two kinds do not match. */
static int start_reducing(const wk_process_group *group, void *values, size_t size,
                          MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    return MPI_Iallreduce(MPI_IN_PLACE, values, (int)(size / sizeof(int64_t)), MPI_INT64_T, MPI_MAX,
                          group->communicator, request);
}

static bool reduce_to_largest(const wk_process_group *group, void *values, size_t size)
{
    MPI_Request request;
    int started = start_reducing(group, values, size, &request);
    int finished = MPI_Wait(&request, MPI_STATUS_IGNORE);
    return mpi_succeeded(started) && mpi_succeeded(finished);
}

static bool share_from(const wk_process_group *group, int64_t rank, void *bytes, size_t size)
{
    return mpi_succeeded(MPI_Bcast(bytes, (int)size, MPI_BYTE, (int)rank, group->communicator));
}

static void share_failure(const wk_process_group *group)
{
    notice failure = {0};
    if (wk_error() != WK_OK)
        write_notice(&failure, group->rank + 1, wk_error(), "rank %d failed: %s", group->rank,
                     wk_error_message());
    if (reduce_to_largest(group, &failure, sizeof failure))
        fail_with_notice(&failure);
}

/* The error of a rank that left outranks this notice. */
static bool share_departure(const wk_process_group *group, const call_summary *call, int64_t rank)
{
    farewell *ending = group->ending;
    write_notice(&ending->notice, group->rank + 1, WK_ERROR_IO,
                 "rank %d left the group too early, and every rank must make the same calls: rank "
                 "%d still calls %s",
                 (int)rank, group->rank, call->text);
    reduce_to_largest(group, &ending->notice, sizeof ending->notice);
    ending->requests[0] = ending->requests[1] = MPI_REQUEST_NULL;
    ending->is_known = true;
    ending->is_sent = true;
    return fail_with_notice(&ending->notice);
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
    return check_group(group) && agree_among(group, call);
}

bool agree_among(const wk_process_group *group, const call_summary *call)
{
    if (!group || !mpi_is_running())
        return wk_error() == WK_OK;
    if (group->ending && group->ending->is_sent)
        return notice_is_blank(&group->ending->notice)
                   ? wk_fail(WK_ERROR_ARGUMENT, "%s: this rank has left the group", call->text)
                   : fail_with_notice(&group->ending->notice);
    int64_t digest = (int64_t)(digest_of(call->digest, call->text) >> 1);
    vote all;
    do {
        all =
            (vote){wk_error() == WK_OK ? -1 : group->rank, -1, digest, -digest, !call->starts_step};
        if (!reduce_to_largest(group, &all, sizeof all))
            return false;
        if (group->ending && all.departed_rank >= 0)
            return share_departure(group, call, all.departed_rank);
        if (all.failed_rank >= 0)
            share_failure(group);
        else if (all.digest != -all.negated_digest)
            share_disagreement(group, call, digest == all.digest);
    } while (call->starts_step && all.outside_step && all.failed_rank >= 0);
    return wk_error() == WK_OK;
}

/* It records no error, since a handle can be released at any time. */
void send_farewell(const wk_process_group *group)
{
    farewell *ending = group->ending;
    if (ending->is_sent)
        return;
    ending->is_sent = true;
    ending->is_known = wk_error() != WK_OK;
    ending->vote = (vote){.departed_rank = group->rank};
    if (ending->is_known)
        write_notice(&ending->notice, (int64_t)group->size + group->rank + 1, wk_error(),
                     "rank %d failed and left the group: %s", group->rank, wk_error_message());
    start_reducing(group, &ending->vote, sizeof ending->vote, &ending->requests[0]);
    start_reducing(group, &ending->notice, sizeof ending->notice, &ending->requests[1]);
} // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): farewell_is_answered ends the requests

bool farewell_is_answered(farewell *self)
{
    int done = 0;
    return self->is_sent &&
           (MPI_Testall(2, self->requests, &done, MPI_STATUSES_IGNORE) != MPI_SUCCESS || done);
}

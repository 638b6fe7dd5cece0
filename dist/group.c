#include "dist/group.h"

#include <stdio.h>
#include <stdlib.h>
#include <wick/random.h>
#include <wick/scope.h>

#include "dist/membership.h"

static bool started_mpi;

bool check_group(const wk_process_group *group)
{
    return !group || wk_check_handle(group, "wk_process_group", "group");
}

bool mpi_succeeded(int code)
{
    if (code == MPI_SUCCESS)
        return true;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, text, &length);
    return wk_fail(WK_ERROR_IO, "MPI failed: %s", text);
}

bool mpi_has(int (*query)(int *flag))
{
    int flag = 0;
    query(&flag);
    return flag;
}

bool mpi_is_running(void)
{
    if (mpi_has(MPI_Finalized))
        return wk_fail(WK_ERROR_ARGUMENT, "MPI has already ended");
    return mpi_has(MPI_Initialized) ||
           wk_fail(WK_ERROR_ARGUMENT, "MPI has not started; call wk_mpi_init or MPI_Init");
}

static int ask_world(int (*query)(MPI_Comm communicator, int *answer))
{
    int answer = 0;
    query(MPI_COMM_WORLD, &answer);
    return answer;
}

static void draw_by_rank(void)
{
    wk_set_random_rank((uint64_t)ask_world(MPI_Comm_rank));
}

wk_status wk_mpi_init(int *argc, char ***argv)
{
    int provided;
    if (!mpi_has(MPI_Initialized))
        started_mpi = mpi_succeeded(MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided));
    if (mpi_is_running())
        draw_by_rank();
    return wk_error();
}

void wk_mpi_finalize(void)
{
    if (!started_mpi || mpi_has(MPI_Finalized))
        return;
    /* The others may be waiting to make their first group, where nothing can reach them. If this
     * rank exits without ending MPI, the launcher ends them. */
    if (wk_error() != WK_OK && !has_ever_joined_a_group() && ask_world(MPI_Comm_size) > 1)
        return;
    MPI_Finalize();
}

static void destroy_group(void *self)
{
    wk_process_group *group = self;
    if (group->ending)
        leave_group(group);
}

/* Takes over `communicator`. If any rank cannot have its group, none gets one. */
static wk_process_group *group_of(MPI_Comm communicator)
{
    wk_process_group members = {.communicator = communicator};
    MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN);
    MPI_Comm_rank(communicator, &members.rank);
    MPI_Comm_size(communicator, &members.size);
    wk_process_group *group = wk_handle_new_of("wk_process_group", sizeof *group, destroy_group);
    farewell *ending = new_farewell();
    if (!agree_among(&members, &(call_summary){.text = "wk_process_group_new"})) {
        free(ending);
        MPI_Comm_free(&communicator);
        return NULL;
    }
    *group = members;
    join_group(group, ending);
    draw_by_rank();
    return group;
}

wk_process_group *wk_process_group_new(MPI_Comm communicator)
{
    if (communicator == MPI_COMM_NULL) {
        wk_fail(WK_ERROR_ARGUMENT, "wk_process_group_new: the communicator is MPI_COMM_NULL");
        return NULL;
    }
    MPI_Comm duplicate;
    return mpi_is_running() && mpi_succeeded(MPI_Comm_dup(communicator, &duplicate))
               ? group_of(duplicate)
               : NULL;
}

wk_process_group *wk_process_group_from_fortran(MPI_Fint communicator)
{
    return mpi_is_running() ? wk_process_group_new(MPI_Comm_f2c(communicator)) : NULL;
}

static bool is_new_rank(const wk_process_group *group, const int *ranks, int index)
{
    for (int i = 0; i < index; i++) {
        if (ranks[i] == ranks[index])
            return false;
    }
    return ranks[index] >= 0 && ranks[index] < wk_world_size(group);
}

wk_process_group *wk_process_group_subset(wk_process_group *group, const int *ranks, int count)
{
    call_summary call = {.text = "wk_process_group_subset of"};
    int place = MPI_UNDEFINED;
    if (!ranks || count < 1)
        wk_fail(WK_ERROR_ARGUMENT, "wk_process_group_subset: no ranks are given");
    for (int i = 0; ranks && i < count && wk_error() == WK_OK; i++) {
        if (!is_new_rank(group, ranks, i))
            wk_fail(WK_ERROR_ARGUMENT,
                    "wk_process_group_subset: rank %d is repeated, or not among the %d", ranks[i],
                    wk_world_size(group));
        summarize(&call, " %d", ranks[i]);
        place = ranks[i] == wk_rank(group) ? i : place;
    }
    MPI_Comm part;
    if (!agree(group, &call) || !group ||
        !mpi_succeeded(MPI_Comm_split(group->communicator,
                                      place == MPI_UNDEFINED ? MPI_UNDEFINED : 0, place, &part)))
        return NULL;
    return part == MPI_COMM_NULL ? NULL : group_of(part);
}

int wk_rank(const wk_process_group *group)
{
    return !check_group(group) ? -1 : group ? group->rank : 0;
}

int wk_world_size(const wk_process_group *group)
{
    return !check_group(group) ? -1 : group ? group->size : 1;
}

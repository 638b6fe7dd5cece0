#include "dist/membership.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    SECONDS_TO_WAIT_AT_EXIT = 5 /* after that, it is for the launcher to end the other ranks */
};

typedef struct membership {
    farewell ending; /* first, so that a group's pointer to it leads here */
    wk_process_group group;
    bool is_released;
    struct membership *next;
} membership;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static membership *memberships;
static notice unheard;       /* an error that came after this rank had left its group */
static _Atomic pid_t member; /* the process that has joined groups, or 0 */

static bool mpi_allows_any_thread(void)
{
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
}

/* A handle may be released on any thread, or in a forked child, which is no rank. */
static bool may_call_mpi(void)
{
    return member == getpid() && !mpi_has(MPI_Finalized) &&
           (mpi_has(MPI_Is_thread_main) || mpi_allows_any_thread());
}

static bool is_closed(const membership *self)
{
    return self->group.communicator == MPI_COMM_NULL;
}

static void close_if_answered(membership *self)
{
    if (is_closed(self) || !farewell_is_answered(&self->ending))
        return;
    if (!self->ending.is_known && notice_is_blank(&unheard))
        unheard = self->ending.notice;
    MPI_Comm_free(&self->group.communicator);
}

/* Frees what is no longer needed, and returns whether all groups are closed. */
static bool sweep(void)
{
    bool all_closed = true;
    for (membership **link = &memberships; *link;) {
        membership *self = *link;
        close_if_answered(self);
        all_closed &= is_closed(self);
        if (is_closed(self) && self->is_released) {
            *link = self->next;
            free(self);
        } else {
            link = &self->next;
        }
    }
    return all_closed;
}

/* All farewells are sent before any is awaited, since the others may be waiting in any group. */
static void leave_all_groups(double seconds)
{
    for (membership *self = memberships; self; self = self->next)
        send_farewell(&self->group);
    for (double start = MPI_Wtime(); !sweep() && MPI_Wtime() - start < seconds;)
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

/* MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF, whoever calls it. */
static int before_mpi_ends(MPI_Comm communicator, int key, void *value, void *user)
{
    (void)communicator, (void)key, (void)value, (void)user;
    pthread_mutex_lock(&lock);
    leave_all_groups(INFINITY);
    pthread_mutex_unlock(&lock);
    if (!notice_is_blank(&unheard))
        fail_with_notice(&unheard);
    return MPI_SUCCESS;
}

__attribute__((destructor)) static void before_the_process_ends(void)
{
    if (!may_call_mpi() || pthread_mutex_trylock(&lock) != 0)
        return;
    leave_all_groups(SECONDS_TO_WAIT_AT_EXIT);
    pthread_mutex_unlock(&lock);
}

static bool watch_for_the_end_of_mpi(void)
{
    static int key = MPI_KEYVAL_INVALID;
    int code = MPI_SUCCESS;
    pthread_mutex_lock(&lock);
    if (key == MPI_KEYVAL_INVALID) {
        code = MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_mpi_ends, &key, NULL);
        if (code == MPI_SUCCESS)
            code = MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        if (code != MPI_SUCCESS)
            key = MPI_KEYVAL_INVALID;
    }
    pthread_mutex_unlock(&lock);
    return mpi_succeeded(code);
}

farewell *new_farewell(void)
{
    if (!watch_for_the_end_of_mpi())
        return NULL;
    membership *self = calloc(1, sizeof *self);
    if (!self)
        wk_fail(WK_ERROR_MEMORY, "wk_process_group_new: out of memory");
    return (farewell *)self;
}

void join_group(wk_process_group *group, farewell *ending)
{
    membership *self = (membership *)ending;
    group->ending = ending;
    self->group = *group;
    member = getpid();
    pthread_mutex_lock(&lock);
    self->next = memberships;
    memberships = self;
    pthread_mutex_unlock(&lock);
}

void leave_group(const wk_process_group *group)
{
    if (member != getpid())
        return;
    pthread_mutex_lock(&lock);
    ((membership *)group->ending)->is_released = true;
    if (may_call_mpi()) /* or else the farewell waits for the end of MPI */
        send_farewell(group);
    if (may_call_mpi() || mpi_has(MPI_Finalized))
        sweep();
    pthread_mutex_unlock(&lock);
}

bool has_ever_joined_a_group(void)
{
    return member != 0;
}

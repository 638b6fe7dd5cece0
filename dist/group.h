#ifndef DIST_GROUP_H
#define DIST_GROUP_H

#include <wick/distributed.h>

struct wk_process_group {
    MPI_Comm communicator;
    int rank, size;
    struct farewell *ending; /* NULL until all ranks have the group */
};

/* Whether `group` is NULL or a live group; an error if not. */
bool check_group(const wk_process_group *group);

/* Whether an MPI call succeeded; an error with MPI's own text if not. */
bool mpi_succeeded(int code);

/* The answer of a query such as MPI_Finalized. */
bool mpi_has(int (*query)(int *flag));

/* Whether MPI has started and not yet ended; an error if not. */
bool mpi_is_running(void);

#endif

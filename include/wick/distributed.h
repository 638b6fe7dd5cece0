/* Data-parallel training over MPI. Link libwick_mpi; libwick itself never uses MPI.
 *
 * A function that takes a group is collective unless it says otherwise: every rank of the group
 * must call it, in the same order and from one thread. A NULL group is this process alone, so one
 * program serves with and without mpirun.
 *
 * A rank that has an error pending still joins, and then the call fails on every rank, with that
 * rank's message. So it does if the ranks disagree on the call, its dtype or its shape. After a
 * failure, keep calling up to the end of the step, and then clear the error on every rank.
 *
 * A rank leaves a group when its last reference goes, when MPI ends, or when it exits. Each later
 * call of the others then fails, with the error that it had, if any.
 */
#ifndef WICK_DISTRIBUTED_H
#define WICK_DISTRIBUTED_H

#include <mpi.h>
#include <wick/module.h>
#include <wick/optim.h>

WK_BEGIN_API

typedef struct wk_process_group wk_process_group;

/* Starts MPI, unless the host has. Nothing else in wick does so. Both arguments may be NULL. */
wk_status wk_mpi_init(int *argc, char ***argv);

/* Ends MPI if wk_mpi_init started it. It works while an error is pending. Like MPI_Finalize, it
 * records an error if a rank left a group with one, or too early, and this rank has not heard of
 * it. A rank that failed before its first group leaves MPI running, so that its exit ends the job.
 */
void wk_mpi_finalize(void);

/* A group of a communicator's ranks. It has a duplicate, so its messages never meet the host's. */
wk_process_group *wk_process_group_new(MPI_Comm communicator);

/* The same from a Fortran handle. */
wk_process_group *wk_process_group_from_fortran(MPI_Fint communicator);

/* A group of `count` of the ranks, numbered in the order given. The others get NULL and no error.
 */
wk_process_group *wk_process_group_subset(wk_process_group *group, const int *ranks, int count);

/* This process's rank, and the number of ranks. These two are not collective. */
int wk_rank(const wk_process_group *group);
int wk_world_size(const wk_process_group *group);

typedef enum wk_reduce_op {
    WK_REDUCE_SUM = 0,  /* integers wrap around, and for bools it is "or" */
    WK_REDUCE_MEAN = 1, /* for floating dtypes */
    WK_REDUCE_MIN = 2,
    WK_REDUCE_MAX = 3,
} wk_reduce_op;

/* The ranks' tensors combined element by element, with the same bits on each. Tensors may have any
 * dtype, strides and size. The backward pass through it is collective too. */
wk_tensor *wk_all_reduce(wk_tensor *x, wk_reduce_op op, wk_process_group *group);

/* The ranks' tensors stacked along a new first dimension. It has a gradient in the same way. */
wk_tensor *wk_all_gather(wk_tensor *x, wk_process_group *group);

/* The same as a list, by rank. */
wk_tensors wk_all_gather_list(wk_tensor *x, wk_process_group *group);

/* Overwrites `x` with that of the rank `root`, unrecorded, and returns x. */
wk_tensor *wk_broadcast_(wk_tensor *x, int root, wk_process_group *group);

/* Waits for every rank. It is also the way to learn whether any has failed. */
wk_status wk_barrier(wk_process_group *group);

typedef struct wk_distribute_opts {
    size_t struct_size;
    int64_t bucket_bytes;   /* 4 MiB: gradients travel together up to this size */
    bool broadcast_buffers; /* true: each step gives every rank the buffers of rank 0 */
} wk_distribute_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_distribute_opts_init(wk_distribute_opts *opts, size_t size);

/* Gives every rank the parameters and buffers of rank 0, and makes each wk_step of `optimizer`
 * collective. A step then averages the gradients, after the sum of wk_sum_grad is added and before
 * the pre hooks. A rank that did not use a parameter counts as zero, and a parameter that none used
 * is skipped. If one rank fails or skips the step, all do, with their weights unchanged. So they
 * do if their optimizers differ in an option, such as the rate, or in the steps taken so far, and
 * once their weights have drifted apart by more than rounding explains. */
wk_status wk_distribute(wk_optimizer *optimizer, wk_module *model, wk_process_group *group,
                        const wk_distribute_opts *opts);

WK_END_API

#endif

/* wick_dist_leaver WAY: trains, while rank 1 leaves in that way. Each rank prints its error. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/distributed.h>
#include <wick/wick.h>

enum {
    STEPS = 3
};

static const char *way;
static int rank;

static bool leaves_by(const char *name)
{
    return rank == 1 && strcmp(way, name) == 0;
}

static void print_error(wk_status status, const char *message, void *user)
{
    (void)status, (void)user;
    printf("%d %s\n", rank, message);
    fflush(stdout);
}

static void fail_to_save(void)
{
    wk_checkpoint_save(wk_checkpoint_new(), "no/such/folder/run");
}

static void train(wk_process_group *group)
{
    wk_module *net = wk_nn_linear(2, 2, NULL);
    wk_optimizer *sgd = wk_sgd(wk_parameters(net), NULL);
    wk_distribute(sgd, net, group, NULL);
    for (int step = 0; step < STEPS && wk_error() == WK_OK; step++) {
        wk_backward(wk_sum(wk_forward(net, wk_ones(WK_DIMS(2), NULL)), WK_NO_DIMS, false));
        wk_step(sgd);
        if (leaves_by("return") || leaves_by("host"))
            return;
        if (leaves_by("exit"))
            exit(EXIT_SUCCESS);
        if (leaves_by("save") || leaves_by("barrier"))
            fail_to_save();
    }
    if (leaves_by("last-save"))
        fail_to_save();
    if (strcmp(way, "barrier") == 0)
        wk_barrier(group);
}

int main(int argc, char **argv)
{
    way = argc > 1 ? argv[1] : "";
    bool host_runs_mpi = strcmp(way, "host") == 0;
    if (host_runs_mpi)
        MPI_Init(NULL, NULL);
    else
        wk_mpi_init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    wk_set_error_handler(print_error, NULL);
    wk_scope *program = wk_scope_open();
    if (leaves_by("before"))
        fail_to_save();
    else
        train(wk_process_group_new(MPI_COMM_WORLD));
    if (host_runs_mpi) /* while the group is still held */
        MPI_Finalize();
    wk_scope_close(program);
    wk_mpi_finalize();
    return EXIT_SUCCESS;
}

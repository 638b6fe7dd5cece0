/* plugin_host LIBRARY: loads and unloads wick as a host does a plugin, with threads that outlive
 * the unloading, and forks after it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wick/wick.h>

enum {
    SIDE = 256,
    THREADS = 3
};

static void *library;
static pthread_barrier_t barrier;

#define CALL(name, ...) __extension__((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)
#define REQUIRE(condition) require(condition, #condition)

static void require(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "this does not hold: %s\n", condition);
    _exit(EXIT_FAILURE);
}

/* It leaves its handles in the root scope, for the end of the thread to release. */
static void compute(void)
{
    REQUIRE(CALL(wk_set_num_threads, 2) == WK_OK);
    wk_tensor *x = CALL(wk_requires_grad_, CALL(wk_ones, WK_DIMS(SIDE, SIDE), NULL), true);
    wk_tensor *sum = CALL(wk_sum, CALL(wk_matmul, x, x), WK_NO_DIMS, false);
    REQUIRE(CALL(wk_backward, sum) == WK_OK);
    REQUIRE(CALL(wk_item, sum) == (double)SIDE * SIDE * SIDE);
}

static void *compute_and_outlive_the_library(void *unused)
{
    compute();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void load(const char *path)
{
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(library, library ? "" : dlerror());
}

static void load_use_and_unload(const char *path)
{
    load(path);
    REQUIRE(CALL(wk_memory_held, ) == 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, compute_and_outlive_the_library, NULL) == 0);
    pthread_barrier_wait(&barrier);
    REQUIRE(dlclose(library) == 0);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int round = 0; round < 3; round++)
        load_use_and_unload(argv[1]);
    load(argv[1]);
    compute();
    REQUIRE(dlclose(library) == 0);

    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        load(argv[1]);
        compute();
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    return EXIT_SUCCESS;
}

/* Everything that wick keeps for one thread. */
#ifndef LIBTENSOR_OS_THREAD_H
#define LIBTENSOR_OS_THREAD_H

#include <wick/error.h>
#include <wick/tensor.h>

#include "libtensor/base/cache.h"
#include "libtensor/tensor/generator.h"

enum {
    ERROR_MESSAGE_SIZE = 2048
};

/* Where the thread is in a model. It is put into words only for an error or a trace. */
typedef struct location {
    const char *(*path)(struct location *self); /* such as "encoder.2"; "" at the top */
} location;

typedef struct scope_mark {
    uintptr_t id;
    size_t first_handle;
    bool grad_enabled;
    wk_dtype autocast;
} scope_mark;

typedef struct thread_state {
    wk_status error;
    int mute_depth;
    const char *api_name; /* the outermost public function that is running, which errors name */
    location *location;

    bool grad_disabled;
    wk_dtype autocast; /* a half type, or 0 while it is off */
    const struct observer *tracer;
    struct formula_table *formulas; /* those of the extents, while a trace is made or read */
    bool speculates;                /* see is_speculating */
    bool lacked_values;             /* see fail_for_lack_of_values */
    int64_t hollow_from;            /* if positive, ops skip their kernels for outputs this large */
    uint64_t next_serial;
    int workers;         /* the threads that the running kernel was prepared for */
    bool blas_forbidden; /* kernels keep out of OpenBLAS, which allocates and locks for itself */
    struct wk_profile *profile;    /* the one that is running, which this retains */
    struct wk_generator generator; /* the default one */

    void **handles;
    size_t handle_count, handle_capacity;
    scope_mark *scopes;
    size_t scope_count, scope_capacity;
    bool warned_of_root_scope;
    uint64_t keep_count; /* tells a trace whether the model may have stored a tensor */

    struct object_header *dying; /* objects that wait for their destructors */
    bool destroying;

    bool cleans_up_at_exit;
    memory_cache cache;

    char error_message[ERROR_MESSAGE_SIZE];
} thread_state;

/* In a shared library, each use of a thread-local variable is a long call. As with errno, the
 * address comes from a `const` function, which a caller needs to call only once. */
__attribute__((const, returns_nonnull)) thread_state *find_thread_state(void);

#define this_thread (*find_thread_state())

/* Arranges that the thread's scopes and cache are freed when it exits. */
void thread_clean_up_at_exit(void);

/* A number that no other call returns in this process. Never 0. */
uint64_t next_serial(void);

/* A serial above all that any thread has had. This thread's later ones are above it too. */
uint64_t serial_above_all(void);

#endif

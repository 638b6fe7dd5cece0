#include "libtensor/cpu/dispatch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <wick/runtime.h>

#include "libtensor/cpu/dense_loops.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/levels.h"
#include "libtensor/os/processor.h"

#define TABLE(name) extern const kernel name[];
#include "libtensor/cpu/generic/tables.def"
#undef TABLE

typedef struct instruction_set {
    const char *name;
    void (*add_kernels)(op_table *table);
    bool (*is_supported)(void);
    const dense_loops *loops;
    void (*add_wide_float64_kernels)(op_table *table); /* optional; they go before the plain ones */
} instruction_set;

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
/* These builtins also check that the operating system saves the registers. Every CPU with AVX2 has
 * F16C, which clang cannot ask about. */
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}

static void add_best_x86_integer_kernels(op_table *table)
{
    if (__builtin_cpu_supports("avx512vnni"))
        add_integer_kernels_avx512(table);
    else
        add_integer_kernels_avx2(table);
}
#elif defined(__aarch64__)
static void add_best_arm_integer_kernels(op_table *table)
{
    if (has_arm_dot_products())
        add_integer_kernels_neon_dot(table);
    else
        add_integer_kernels_neon(table);
}
#endif

/* From the best to the plainest. */
static const instruction_set instruction_sets[] = {
#ifdef __x86_64__
    {"avx512", add_vector_kernels_avx512, has_avx512, &dense_loops_avx512,
     add_vector_kernels_float64_avx512},
    {"avx2", add_vector_kernels_avx2, has_avx2, &dense_loops_avx2, add_vector_kernels_float64_avx2},
#elif defined(__aarch64__)
    {"neon", add_vector_kernels_neon, always, &dense_loops_neon, NULL},
#endif
    {"scalar", add_vector_kernels_scalar, always, &dense_loops_scalar, NULL},
};

enum {
    SET_COUNT = COUNT_OF(instruction_sets),
    NO_SET = -1
};

/* In the same order, and apart from them, since only enable_integer_kernels may lead here. */
static void (*const add_integer_kernels[SET_COUNT])(op_table *table) = {
#ifdef __x86_64__
    add_best_x86_integer_kernels,
    add_integer_kernels_avx2,
#elif defined(__aarch64__)
    add_best_arm_integer_kernels,
#endif
    add_integer_kernels_scalar,
};

static op_table generic_kernels, float64_kernels[SET_COUNT], float32_kernels[SET_COUNT],
    integer_kernels[SET_COUNT];
static _Atomic int chosen_set = NO_SET;
static _Atomic bool has_integer_kernels;

static int find_set(const char *name)
{
    for (int i = 0; i < SET_COUNT; i++) {
        if (instruction_sets[i].is_supported() &&
            (!name || strcmp(name, instruction_sets[i].name) == 0))
            return i;
    }
    return NO_SET;
}

static const char *requested_set(void)
{
    const char *name = getenv("WICK_ISA");
    return name && *name ? name : NULL;
}

static void fill_tables(void)
{
#ifdef __x86_64__
    __builtin_cpu_init();
#endif
#define TABLE(name) op_table_add(&generic_kernels, name, sizeof(kernel));
#include "libtensor/cpu/generic/tables.def"
#undef TABLE
    for (int i = 0; i < SET_COUNT; i++) {
        if (!instruction_sets[i].is_supported())
            continue;
        instruction_sets[i].add_kernels(&float32_kernels[i]);
        if (instruction_sets[i].add_wide_float64_kernels)
            instruction_sets[i].add_wide_float64_kernels(&float64_kernels[i]);
        add_vector_kernels_float64(&float64_kernels[i]);
    }
    chosen_set = find_set(requested_set());
}

static void fill_tables_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
}

static void fill_integer_tables(void)
{
    fill_tables_once();
    for (int i = 0; i < SET_COUNT; i++) {
        if (instruction_sets[i].is_supported())
            add_integer_kernels[i](&integer_kernels[i]);
    }
    has_integer_kernels = true;
}

void enable_integer_kernels(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_integer_tables);
}

static void record_missing_set(const char *source, const char *name)
{
    record_error(WK_ERROR_UNSUPPORTED,
                 "%s\"%s\" is not an instruction set of this CPU, whose best is \"%s\"", source,
                 name ? name : "", instruction_sets[find_set(NULL)].name);
}

static int current_set(void)
{
    if (chosen_set == NO_SET)
        fill_tables_once();
    int set = chosen_set;
    if (set == NO_SET)
        record_missing_set("WICK_ISA=", requested_set());
    return set;
}

const kernel *find_kernel(const op_def *op, wk_dtype dtype, bool *through_float32)
{
    int set = current_set();
    if (set == NO_SET)
        return NULL;
    const kernel *found = NULL;
    if (is_floating(dtype))
        found =
            op_table_find(dtype == WK_FLOAT64 ? &float64_kernels[set] : &float32_kernels[set], op);
    *through_float32 = found && is_half(dtype);
    if (!found)
        found = op_table_find(&generic_kernels, op);
    if (!found && has_integer_kernels)
        found = op_table_find(&integer_kernels[set], op);
    if (!found)
        record_error(WK_ERROR_DTYPE, "%s is not supported for %s", op->name, wk_dtype_name(dtype));
    return found;
}

const dense_loops *find_dense_loops(void)
{
    if (chosen_set == NO_SET)
        fill_tables_once();
    int set = chosen_set;
    return instruction_sets[set == NO_SET ? SET_COUNT - 1 : set].loops;
}

wk_status wk_set_isa(const char *name)
{
    API_CALL;
    if (!PRESENT(name))
        return wk_error();
    fill_tables_once();
    int set = find_set(name);
    if (set == NO_SET) {
        record_missing_set("", name);
        return wk_error();
    }
    chosen_set = set;
    return WK_OK;
}

const char *wk_isa(void)
{
    API_CALL;
    int set = current_set();
    return set == NO_SET ? NULL : instruction_sets[set].name;
}

#include "libtensor/cpu/dispatch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <wick/runtime.h>

#include "libtensor/cpu/dense_loops.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/dispatch/on_demand.h"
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

static op_table generic_kernels, float64_kernels[SET_COUNT], float32_kernels[SET_COUNT];
static _Atomic int chosen_set = NO_SET;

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

enum {
#define FAMILY(name, tables) FAMILY_##name,
#include "libtensor/cpu/vector/on_demand.def"
#undef FAMILY
    FAMILY_integer,
    FAMILY_COUNT
};

/* A family's tables for an instruction set and a dtype, or NULL. */
typedef family_tables family_chooser(int set, wk_dtype dtype);

/* Only a with_*_kernels function leads to a chooser, and only that to the family's kernels. The
 * tables are constant, so no thread can see one half filled. */
static family_chooser *_Atomic linked_families[FAMILY_COUNT];

static const op_def *with_family(int family, family_chooser *choose, const op_def *op)
{
    if (!linked_families[family])
        linked_families[family] = choose;
    return op;
}

/* In the order of instruction_sets. */
#ifdef __x86_64__
#define FOR_EACH_SET(name) name##_avx512, name##_avx2, name##_scalar
#elif defined(__aarch64__)
#define FOR_EACH_SET(name) name##_neon, name##_scalar
#else
#define FOR_EACH_SET(name) name##_scalar
#endif

#define FAMILY(name, tables)                                                           \
    static family_tables choose_##name(int set, wk_dtype dtype)                        \
    {                                                                                  \
        static const family_tables float32[SET_COUNT] = {FOR_EACH_SET(name##_tables)}; \
        if (dtype == WK_FLOAT64)                                                       \
            return name##_tables_float64;                                              \
        return is_floating(dtype) ? float32[set] : NULL;                               \
    }                                                                                  \
    const op_def *with_##name##_kernels(const op_def *op)                              \
    {                                                                                  \
        return with_family(FAMILY_##name, choose_##name, op);                          \
    }
#include "libtensor/cpu/vector/on_demand.def"
#undef FAMILY

static family_tables choose_integer(int set, wk_dtype dtype)
{
    (void)dtype;
    static const family_tables usual[SET_COUNT] = {FOR_EACH_SET(integer_tables)};
#ifdef __x86_64__
    if (usual[set] == integer_tables_avx512 && !__builtin_cpu_supports("avx512vnni"))
        return integer_tables_avx2;
#elif defined(__aarch64__)
    if (usual[set] == integer_tables_neon && has_arm_dot_products())
        return integer_tables_neon_dot;
#endif
    return usual[set];
}

const op_def *with_integer_kernels(const op_def *op)
{
    return with_family(FAMILY_integer, choose_integer, op);
}

static const kernel *find_in_family(int family, const op_def *op, int set, wk_dtype dtype)
{
    family_chooser *choose = linked_families[family];
    for (family_tables table = choose ? choose(set, dtype) : NULL; table && *table; table++) {
        for (const kernel *row = *table; row->op; row++) {
            if (row->op == op)
                return row;
        }
    }
    return NULL;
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
    for (int family = 0; !found && family < FAMILY_COUNT; family++) {
        found = find_in_family(family, op, set, dtype);
        *through_float32 = found && is_half(dtype) && family != FAMILY_integer;
    }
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

/* What C and GLSL both read. A shader's arguments are one STRUCT in a header of this folder, of
 * 32-bit and 64-bit numbers, arrays and other such structs. Both languages lay those out alike. */
#ifndef LIBTENSOR_VULKAN_SHADERS_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_ARGS_H

#ifdef VULKAN
#define STRUCT(name) struct name
#define address uint64_t
#define ENUMERATOR(name, value) const uint name = value
#else
#include <stdint.h>
#define STRUCT(name)          \
    typedef struct name name; \
    struct name
typedef uint64_t address; /* of a byte on the device */
#define ENUMERATOR(name, value) \
    enum {                      \
        name = (value)          \
    }
#endif

ENUMERATOR(MAX_DIMS, 8);
ENUMERATOR(WALK_OPERANDS, 6);
ENUMERATOR(FAULT_VALUES, 3);

/* A positive size, in the form that `divide` needs. */
STRUCT(divisor)
{
    uint32_t size, multiplier, shift;
};

/* Tensors that are walked in step, with dimension 0 the innermost. Strides count elements. */
STRUCT(walk)
{
    address data[WALK_OPERANDS];
    uint32_t count, rank;
    divisor sizes[MAX_DIMS];
    int32_t strides[MAX_DIMS][WALK_OPERANDS];
};

/* A number of the host's, for each variant of a shader: see `value_of`. */
STRUCT(host_number)
{
    uint64_t float64_bits;
    int64_t int64;
    float float32;
};

/* When a launch runs: while a fault waits to be reported, or while none does. */
ENUMERATOR(RUNS_ALWAYS, 0);
ENUMERATOR(RUNS_WITHOUT_FAULT, 1);
ENUMERATOR(RUNS_AFTER_FAULT, 2);

/* The push constants of every launch. */
STRUCT(launch_header)
{
    address fault_flag, fault_report;
    uint64_t fault_texts, origin; /* the host's pointers */
    uint32_t group_count, guard;
};

STRUCT(fault_record)
{
    uint64_t texts, origin;
    int64_t values[FAULT_VALUES];
    uint32_t kind, is_filled;
};

#endif

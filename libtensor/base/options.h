/* Option structs, which start with their size so that they can grow. A field that is added after a
 * release must start at or past the released size, never in its tail padding. */
#ifndef LIBTENSOR_BASE_OPTIONS_H
#define LIBTENSOR_BASE_OPTIONS_H

#include <wick/base.h>

/* The body of a type's init function: DEFAULT_OPTS(type, opts, size, .field = default, ...). */
#define DEFAULT_OPTS(type, opts, size, ...) \
    wk_opts_fill(opts, size, &(type){.struct_size = sizeof(type), __VA_ARGS__})

/* The caller's options by value, with defaults for NULL and for fields that the caller lacks. A
 * struct that was never initialised is an error. */
#define READ_OPTS(type, given)                     \
    __extension__({                                \
        type resolved_;                            \
        type##_init(&resolved_, sizeof resolved_); \
        wk_opts_overlay(&resolved_, given, #type); \
        resolved_;                                 \
    })

/* Layers are built one by one, so a wild count would use up all memory before it failed. */
bool check_layer_count(int64_t num_layers);

#endif

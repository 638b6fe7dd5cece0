#include "libtensor/cpu/dispatch.h"
#include "libtensor/cpu/simd/vec.h"
#include "libtensor/dispatch/kernel.h"

#define TABLE(name) extern const kernel PER_VARIANT(name)[];
#include "libtensor/cpu/integer/tables.def"
#undef TABLE

const kernel *const PER_VARIANT(integer_tables)[] = {
#define TABLE(name) PER_VARIANT(name),
#include "libtensor/cpu/integer/tables.def"
#undef TABLE
    NULL,
};

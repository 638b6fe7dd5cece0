#include "samples/samples.h"

const sample large_pool_samples[] = {
    {0},
};

#include "samples/samples.h"

const sample large_reduce_samples[] = {
    {0},
};

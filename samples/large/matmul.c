#include "samples/samples.h"

const sample large_matmul_samples[] = {
    {0},
};

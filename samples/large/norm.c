#include "samples/samples.h"

const sample large_norm_samples[] = {
    {0},
};

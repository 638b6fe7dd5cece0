#include "samples/samples.h"

const sample large_elementwise_samples[] = {
    {0},
};

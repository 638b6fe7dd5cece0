#include "samples/samples.h"

const sample large_random_samples[] = {
    {0},
};

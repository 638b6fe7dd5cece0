#include "samples/samples.h"

const sample large_index_samples[] = {
    {0},
};

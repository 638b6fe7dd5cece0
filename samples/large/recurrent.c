#include "samples/samples.h"

const sample large_recurrent_samples[] = {
    {0},
};

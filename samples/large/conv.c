#include "samples/samples.h"

const sample large_conv_samples[] = {
    {0},
};

#include "samples/samples.h"

const sample large_attention_samples[] = {
    {0},
};

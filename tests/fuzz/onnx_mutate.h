/* Mutations that leave an ONNX file readable, so that they reach the operators. */
#ifndef TESTS_FUZZ_ONNX_MUTATE_H
#define TESTS_FUZZ_ONNX_MUTATE_H

#include "tests/fuzz/fuzz.h"

size_t mutate_model(uint8_t *bytes, size_t size, size_t room);
size_t cross_models(const uint8_t *first, size_t first_size, const uint8_t *second,
                    size_t second_size, uint8_t *result, size_t room);

#endif

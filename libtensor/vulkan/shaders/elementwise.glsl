/* All of an elementwise shader but its `compute`, which switches on OPERATION. */
#include "elementary.glsl"
#include "elementwise_args.h"

ARGS(elementwise_args);
CONSTANT(5, OPERATION);

#define OPERAND_COUNT ELEMENTWISE_OPERANDS
#include "operands.glsl"

#define parameter(index) value_of(args.parameters[index])

const bool MAY_FAULT = NUMBER_DTYPE == WK_INT64 || OPERATION == DO_BINARY_CROSS_ENTROPY;

number compute(const number a, const number b, const number c);

void run()
{
    if (!find_run())
        return;
    number4 a = load_numbers(1, FORM_1), b = load_numbers(2, FORM_2), c = load_numbers(3, FORM_3);
    FOR_EACH_LANE (i) {
        if (!MAY_FAULT || i < run_length) /* what lies past the end must report none */
            a[i] = compute(a[i], b[i], c[i]);
    }
    if (args.operands.elements.data[0] != 0)
        store_numbers(0, FORM_0, a);
}

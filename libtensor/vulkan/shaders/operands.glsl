/* For shaders that treat each element alike. A thread takes a run of four neighbours if the first
 * operand's form is IN_RUNS, and else one element. See describe_operands. Before including this,
 * declare `args` with its member `operands` of type `walked_operands`, and define OPERAND_COUNT.
 *
 * Only the last run can be short. It is still read whole, which stays inside the tensor's memory
 * since that starts and ends at multiples of a run's size. */

#include "encoding.glsl"

POINTER(Bits2x64, u64vec2, 16);

CONSTANT(0, FORM_0);
CONSTANT(1, FORM_1);
CONSTANT(2, FORM_2);
CONSTANT(3, FORM_3);
CONSTANT(4, FORM_4);

const uint WIDTH = (FORM_0 & IN_RUNS) != 0 ? RUN_LENGTH : 1;

#define dtype_in(form) ((form)&DTYPE_MASK)
#define FOR_EACH_LANE(i) [[unroll]] for (int i = 0; i < WIDTH; i++)

int run_offsets[OPERAND_COUNT];
uint run_length;

DEFINE_LOCATE(locate, args.operands.elements, OPERAND_COUNT)

/* Whether this thread has a run. */
bool find_run()
{
    uint first = thread_index() * WIDTH;
    if (first >= args.operands.elements.count)
        return false;
    run_length = min(args.operands.elements.count - first, WIDTH);
    [[unroll]] for (uint k = 0; k < OPERAND_COUNT; k++) run_offsets[k] =
        int(first) * args.operands.elements.strides[0][k];
    if ((FORM_0 & IN_ONE_ROW) == 0)
        locate(first, run_offsets);
    return true;
}

u64vec4 load_run(const uint operand, const uint form)
{
    uint size = size_of(dtype_in(form));
    address data = args.operands.elements.data[operand];
    if ((form & ONE_BY_ONE) != 0)
        return u64vec4(load_bits(data, run_offsets[operand], size));
    if ((form & IN_RUNS) == 0)
        return u64vec4(args.operands.numbers[operand]);
    address place = element_at(data, run_offsets[operand], size);
    if (size == 8)
        return u64vec4(Bits2x64(place).value, Bits2x64(place + 16).value);
    if (size == 4)
        return Bits4x32(place).value;
    if (size == 2)
        return Bits2x32(place).value.xxyy >> uvec4(0, 16, 0, 16) & 0xffffu;
    return uvec4(Bits32(place).value) >> uvec4(0, 8, 16, 24) & 0xffu;
}

void store_run(const uint operand, const uint form, const u64vec4 bits)
{
    uint size = size_of(dtype_in(form));
    address place = element_at(args.operands.elements.data[operand], run_offsets[operand], size);
    uvec4 low = uvec4(bits);
    if (WIDTH == 1 || run_length < WIDTH) {
        FOR_EACH_LANE (i) {
            if (i < run_length)
                store_bits(place, i, size, bits[i]);
        }
    } else if (size == 8) {
        Bits2x64(place).value = bits.xy;
        Bits2x64(place + 16).value = bits.zw;
    } else if (size == 4) {
        Bits4x32(place).value = low;
    } else if (size == 2) {
        Bits2x32(place).value = low.xz & 0xffffu | low.yw << 16;
    } else {
        low = (low & 0xffu) << uvec4(0, 8, 16, 24);
        Bits32(place).value = low.x | low.y | low.z | low.w;
    }
}

number4 load_numbers(const uint operand, const uint form)
{
    u64vec4 bits = load_run(operand, form);
    number4 values = number4(0);
    FOR_EACH_LANE (i)
        values[i] = decode(bits[i], dtype_in(form));
    return values;
}

void store_numbers(const uint operand, const uint form, const number4 values)
{
    u64vec4 bits = u64vec4(0);
    FOR_EACH_LANE (i)
        bits[i] = encode(values[i], dtype_in(form));
    store_run(operand, form, bits);
}

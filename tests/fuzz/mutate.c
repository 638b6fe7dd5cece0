/* Mutations that several targets use. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

static uint64_t state;

void seed_choices(unsigned seed)
{
    state = seed;
}

size_t choose(size_t count)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return count > 0 ? (state >> 33) % count : 0;
}

int64_t odd_integer(void)
{
    static const int powers[] = {4, 7, 8, 16, 21, 30, 31, 32, 60, 61, 62, 62, 63, 63, 63};
    if (choose(3) > 0)
        return choose(2) ? (int64_t)choose(3) : (int64_t)choose(14) - 4;
    uint64_t value = (uint64_t)1 << ONE_OF(powers);
    value += choose(3) - 1;
    return (int64_t)(choose(4) ? value : -value);
}

size_t mutate_text(uint8_t *bytes, size_t size, size_t room)
{
    size_t start = choose(4) ? size : choose(size);
    while (start < size && !isdigit(bytes[start]))
        start++;
    size_t end = start;
    while (end < size && isdigit(bytes[end]))
        end++;
    char number[sizeof "-9223372036854775808"];
    size_t length = (size_t)snprintf(number, sizeof number, "%" PRId64, odd_integer());
    if (start == end || size - (end - start) + length > room)
        return LLVMFuzzerMutate(bytes, size, room);
    memmove(bytes + start + length, bytes + end, size - end);
    memcpy(bytes + start, number, length);
    return size - (end - start) + length;
}

static void change_number(uint8_t *eight_bytes)
{
    int64_t integer = odd_integer();
    double real = (double)integer / (double)choose(3);
    if (choose(4) == 0)
        LLVMFuzzerMutate(eight_bytes, sizeof integer, sizeof integer);
    else
        memcpy(eight_bytes, choose(2) ? (void *)&integer : &real, sizeof integer);
}

size_t mutate_with_header(uint8_t *bytes, size_t size, size_t room, size_t offset, size_t width)
{
    size_t start = offset + width, length = 0;
    if (size > start)
        memcpy(&length, bytes + offset, width);
    if (length == 0 || length > size - start || size > room || choose(8) == 0)
        return LLVMFuzzerMutate(bytes, size, room);
    uint8_t *data = bytes + start + length;
    size_t data_size = size - start - length;
    if (data_size >= sizeof(int64_t) && choose(3)) {
        change_number(data + choose(data_size / sizeof(int64_t)) * sizeof(int64_t));
        return size;
    }
    /* The data waits at the far end while the header changes its length. */
    memmove(bytes + room - data_size, data, data_size);
    length = mutate_text(bytes + start, length, room - data_size - start);
    memmove(bytes + start + length, bytes + room - data_size, data_size);
    memcpy(bytes + offset, &length, width);
    return start + length + data_size;
}

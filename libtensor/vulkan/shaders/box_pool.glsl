/* The taps of a pooling, as in ops/pool_windows.c, and those of its gradient. */

/* (a b + extra) / by, which is less than 2^31. */
int scaled(int a, uint b, uint extra, divisor by)
{
    uint64_t product = uint64_t(a) * b + extra;
    return int(product >> 31 == 0 ? divide(uint(product), by) : uint(product / by.size));
}

int steps_within(int distance, divisor step)
{
    return int(divide(uint(max(distance, 0)) + step.size - 1, step));
}

/* The part of `whole` items that meets one of `parts` equal shares. */
taps share_of(int share, divisor parts, uint whole)
{
    int first = scaled(share, whole, 0, parts);
    int count = scaled(share + 1, whole, parts.size - 1, parts) - first;
    return taps(first, count, count);
}

taps window_at(pool_axis along, int window)
{
    if (along.kernel == 0)
        return share_of(window, along.windows, along.size.size);
    int start = window * int(along.stride.size) - along.padding;
    int skipped = steps_within(-start, along.dilation);
    int count =
        min(steps_within(int(along.size.size) - start, along.dilation), along.kernel) - skipped;
    int padded_count = min(steps_within(along.padded_end - start, along.dilation), along.kernel);
    return taps(start + skipped * int(along.dilation.size), count,
                along.divides_by_taps != 0 ? count : padded_count);
}

/* The windows that reach over an item. With a dilation, some step over it. */
taps windows_over(pool_axis along, int item)
{
    if (along.kernel == 0)
        return share_of(item, along.size, along.windows.size);
    int padded = item + along.padding;
    int first = steps_within(padded - (along.kernel - 1) * int(along.dilation.size), along.stride);
    uint end = min(divide(uint(padded), along.stride) + 1, along.windows.size);
    return taps(first, int(end) - first, 1);
}

bool window_holds(pool_axis along, int window, int item)
{
    uint distance = uint(item + along.padding - window * int(along.stride.size));
    return take_coordinate(distance, along.dilation) == 0;
}

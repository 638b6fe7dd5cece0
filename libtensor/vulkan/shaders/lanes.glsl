/* For a shader whose threads each take LANES neighbouring elements, which is 1 or 4. With 4, they
 * are aligned as for load4. Integers come one at a time. */

number4 load_lanes(address data, int offset, uint dtype)
{
#ifndef INT64
    if (LANES == 4)
        return load4(data, offset, dtype);
#endif
    return number4(load(data, offset, dtype));
}

void store_lanes(address data, int offset, uint dtype, number4 values)
{
#ifndef INT64
    if (LANES == 4)
        store4(data, offset, dtype, values);
    else
#endif
        store(data, offset, dtype, values.x);
}

#include "index_args.h"

/* Reads an index, and reports it unless it lies from `lowest` up to the dimension's size. */
bool read_index(address data, int offset, indexed_dim dim, int64_t lowest, out int64_t index)
{
    index = int64_t(load_bits(data, offset, 8));
    if (index >= lowest && index < dim.size)
        return true;
    report_fault(0, index, dim.which, dim.size);
    return false;
}

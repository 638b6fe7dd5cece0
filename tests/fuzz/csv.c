/* The target for CSV files. An input's first byte chooses the options, and "@" the defaults. */
#include <string.h>

#include "tests/fuzz/fuzz.h"

static void write_seeds(void)
{
    static const char *const texts[] = {
        "@a,b\n1,2.5\n-3e2,4\n",
        "@\xef\xbb\xbfTitle\r\n\r\nx;y;\r\n1,5;\"2,25\";\r\n1.234,5;7%;\r\n",
        "@sep=|\nname|n\n\"a \"\"b\"\"\nc\"|1,000\ncaf\xe9|(2)\n",
        "@  1   2  3\r  4   5  inf\r",
        "P# note\nx\ty\nNA\t0x10\n\t9223372036854775807\nTRUE\t$1 000.50\n",
        "@# x y\n1 200\n# note\n-1.234567890123456789e-05 0.30000000000000004\n",
        "Lx,\xe4\n1,\x80 2\n",
        "`a,b\n1,2\n\xe2\x88\x92.3,.5\ntotal\n"};
    static const char utf16[] = "@\xff\xfex\0\t\0=\xd8\0\xde\n\0"
                                "1\0\t\0"
                                "2\0\n\0";
    write_text_seeds(texts, COUNT_OF(texts));
    write_seed(utf16, sizeof utf16 - 1);
}

static wk_table *read_table(const uint8_t *bytes, size_t size)
{
    static const char *const encodings[] = {"WINDOWS-1252", "UTF-16LE", "SHIFT_JIS", "UTF-8"};
    unsigned bits = *bytes;
    return wk_read_csv(as_file(bytes + 1, size - 1),
                       WK_OPTS(wk_csv_opts, .delimiter = "\0,; "[bits % 4],
                               .header = (wk_csv_header)(bits / 4 % 4 % 3),
                               .allow_missing = bits & 16, .skip_footer = bits / 32 % 2,
                               .decimal = "\0\0.,"[bits / 64], .skip_lines = bits < 64,
                               .encoding = bits / 4 % 4 == 3 ? encodings[size % 4] : NULL));
}

static void run(const uint8_t *bytes, size_t size)
{
    static const wk_dtype dtypes[] = {WK_FLOAT64, WK_FLOAT16, WK_INT64,
                                      WK_UINT64,  WK_INT8,    WK_BOOL};
    if (size == 0)
        return;
    wk_table *table = read_table(bytes, size);
    if (!succeeded(table))
        return;
    int64_t rows = wk_table_row_count(table), columns = wk_table_column_count(table);
    REQUIRE(rows > 0 && columns > 0);
    const char *name = wk_table_column_name(table, -1);
    REQUIRE((name && wk_table_text(table, 0, 0) && wk_table_text(table, -1, -1)) ||
            wk_error() == WK_ERROR_FORMAT);
    wk_clear_error();
    for (int i = 0; i < COUNT_OF(dtypes); i++) {
        wk_tensor *x =
            wk_table_column(table, i % columns, WK_OPTS(wk_tensor_opts, .dtype = dtypes[i]));
        REQUIRE(succeeded(x) ? wk_numel(x) == rows : wk_error() == WK_ERROR_FORMAT);
        wk_clear_error();
    }
    succeeded(wk_table_select(table, (const char *[]){name ? name : "x"}, 1, NULL));
    wk_clear_error();
    succeeded(wk_table_columns(table, (int64_t[]){-1, 0}, 2, NULL));
    wk_clear_error();
    wk_tensor *x = wk_table_tensor(table, NULL);
    REQUIRE(!succeeded(x) || wk_numel(x) == rows * columns);
}

const fuzz_target csv_target = {"csv", write_seeds, run, .mutate = mutate_text};

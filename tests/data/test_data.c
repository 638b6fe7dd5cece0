#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <wick/data.h>

#include "tests/support/test.h"

static const char *file_with(const char *name, const void *bytes, size_t size)
{
    const char *path = temporary_path(name);
    wk_file *file = wk_file_create(path);
    wk_file_write(file, bytes, size);
    wk_file_commit(file);
    ASSERT_OK();
    return path;
}

#define FILE_WITH(name, literal) file_with(name, literal, sizeof(literal) - 1)

static wk_loader *counting_loader(int64_t count, int64_t batch_size, const wk_loader_opts *opts)
{
    int64_t values[100];
    for (int i = 0; i < count; i++)
        values[i] = i;
    wk_tensor *x = wk_from_array(values, WK_INT64, WK_DIMS(count), NULL);
    return wk_loader_from_tensors(WK_TENSORS(x), batch_size, opts);
}

static wk_tensor *next(wk_loader *loader)
{
    return wk_tensor_at(wk_loader_next(loader), 0);
}

TEST(a_loader_goes_on_into_the_next_epoch)
{
    wk_loader *loader = counting_loader(5, 2, NULL);
    ck_assert_int_eq(wk_loader_length(loader), 3);
    ASSERT_VALUES(next(loader), 0, 1);
    ASSERT_VALUES(next(loader), 2, 3);
    ASSERT_VALUES(next(loader), 4);
    ck_assert(wk_loader_epoch(loader) == 1 && wk_loader_position(loader) == 0);
    ASSERT_VALUES(next(loader), 0, 1);
    ck_assert_int_eq(
        wk_loader_length(counting_loader(5, 2, WK_OPTS(wk_loader_opts, .drop_last = true))), 2);
}

TEST(ranks_share_an_epoch_equally)
{
    ASSERT_VALUES(next(counting_loader(7, 9, WK_OPTS(wk_loader_opts, .world_size = 3))), 0, 3, 6);
    ASSERT_VALUES(next(counting_loader(7, 9, WK_OPTS(wk_loader_opts, .rank = 2, .world_size = 3))),
                  2, 5, 1);
    wk_loader *dropping =
        counting_loader(7, 1, WK_OPTS(wk_loader_opts, .world_size = 3, .drop_last = true));
    ck_assert_int_eq(wk_loader_length(dropping), 2);
}

TEST(each_epoch_is_a_new_permutation)
{
    wk_loader *loader = counting_loader(50, 50, WK_OPTS(wk_loader_opts, .shuffle = true));
    const double *first = values_of(next(loader)), *second = values_of(next(loader));
    int seen[50] = {0}, unmoved = 0;
    for (int i = 0; i < 50; i++) {
        seen[(int)first[i]]++;
        seen[(int)second[i]] += 10;
        unmoved += first[i] == second[i] || first[i] == i;
    }
    for (int i = 0; i < 50; i++)
        ck_assert_int_eq(seen[i], 11);
    ck_assert_int_lt(unmoved, 10);
}

TEST(a_resumed_loader_gives_the_same_batches)
{
    wk_loader *loader = counting_loader(9, 4, WK_OPTS(wk_loader_opts, .shuffle = true, .seed = 7));
    wk_loader *resumed = counting_loader(9, 4, WK_OPTS(wk_loader_opts, .shuffle = true));
    for (int i = 0; i < 4; i++)
        next(loader), next(resumed);
    wk_loader_load_state_dict(resumed, wk_loader_state_dict(loader));
    for (int i = 0; i < 5; i++)
        ASSERT_CLOSE(next(resumed), next(loader), 0);
    wk_loader_load_state_dict(counting_loader(9, 3, NULL), wk_loader_state_dict(loader));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "batch_size = 4, but this loader has 3");
}

TEST(a_loader_refuses_bad_arguments)
{
    counting_loader(3, 4, WK_OPTS(wk_loader_opts, .drop_last = true));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "wk_loader_from_tensors: 3 samples give no batch of 4");
    counting_loader(3, 0, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "batch size is 0");
    counting_loader(3, 1, WK_OPTS(wk_loader_opts, .rank = 1));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no rank 1");
    wk_loader_from_tensors(WK_TENSORS(FLOATS(WK_DIMS(1), 1), FLOATS(WK_DIMS(2), 1, 2)), 1, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, "tensor 1 has 2 samples, but tensor 0 has 1");
    wk_loader_seek(counting_loader(3, 1, NULL), 0, 4);
    ASSERT_ERROR(WK_ERROR_INDEX, "no batch 4");
}

/* Sample 3 has another shape. */
static wk_tensors uneven_sample(int64_t index, void *user)
{
    (void)user;
    return WK_TENSORS(wk_full(WK_DIMS(index == 3 ? 1 : 2), (double)index, NULL),
                      wk_scalar_int(-index));
}

static void count_call(void *calls)
{
    ++*(int *)calls;
}

TEST(a_function_makes_the_samples)
{
    int destroyed = 0;
    wk_scope *scope = wk_scope_open();
    wk_loader *loader = wk_loader_from_function(4, uneven_sample, &destroyed, count_call, 2, NULL);
    wk_tensors batch = wk_loader_next(loader);
    ASSERT_VALUES(batch.items[0], 0, 0, 1, 1);
    ASSERT_VALUES(batch.items[1], 0, -1);
    ck_assert_int_eq(wk_dtype_of(batch.items[1]), WK_INT64);
    ck_assert_ptr_null(wk_loader_next(loader).items);
    ASSERT_ERROR(WK_ERROR_SHAPE, "samples 2 and 3");
    ck_assert_int_eq(wk_loader_position(loader), 1);
    wk_scope_close(scope);
    wk_loader_from_function(0, uneven_sample, &destroyed, count_call, 2, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "0 samples");
    ck_assert_int_eq(destroyed, 2);
}

TEST(metrics_resume_from_their_state)
{
    wk_metrics *metrics = wk_metrics_new(), *resumed = wk_metrics_new();
    wk_metrics_add(metrics, "loss", 3, 0.5);
    wk_metrics_add(resumed, "stale", 9, 1);
    wk_metrics_load_state_dict(resumed, wk_metrics_state_dict(metrics));
    wk_metrics_load_state_dict(resumed, (wk_named_tensors){NULL, -1});
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "-1 series");
    wk_metrics_add(resumed, "loss", 4, 0.25);
    wk_named_tensors state = wk_metrics_state_dict(resumed);
    ck_assert_int_eq(state.count, 1);
    ASSERT_VALUES(state.items[0].tensor, 3, 0.5, 4, 0.25);
    wk_metrics_add(resumed, "loss", 4, 0);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "4 follows 4");
}

/* Two grey pixels, the first file with an orientation. */
#define WEBP_BYTES                                                                            \
    "RIFFR\0\0\0WEBPVP\70X\12\0\0\0\10\0\0\0\1\0\0\0\0\0VP\70L\21\0\0\0\57\1\0\0\0\7\320\231" \
    "\316t\246\377\201\210\350\177\0\0EXIF\32\0\0\0MM\0\52\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6" \
    "\0\0\0\0\0\0"
#define BMP_BYTES                                                                              \
    "BM\76\0\0\0\0\0\0\0\66\0\0\0\50\0\0\0\2\0\0\0\1\0\0\0\1\0\30\0\0\0\0\0\10\0\0\0\304\16\0" \
    "\0\304\16\0\0\0\0\0\0\0\0\0\0\63\63\63\63\63\63\0\0"

/* One grey pixel of value 51. */
#define PNG_BYTES                                                \
    "\211PNG\15\12\32\12"                                        \
    "\0\0\0\15IHDR\0\0\0\1\0\0\0\1\10\0\0\0\0\72\176\233U"       \
    "\0\0\0\12IDAT\170\234\143\60\6\0\0\65\0\64\312\264\231\355" \
    "\0\0\0\0IEND\256B\140\202"
#define CSV_BYTES "Title\n\nx;\"\xe4\"\n1,5;\"2.000\"\n-3;4\n"

typedef struct inputs {
    const char *idx, *csv, *images, *output;
} inputs;

static void use_everything(void *context)
{
    const inputs *paths = context;
    wk_loader *loader = wk_loader_from_tensors(WK_TENSORS(wk_read_idx(paths->idx)), 2,
                                               WK_OPTS(wk_loader_opts, .shuffle = true));
    wk_loader_next(loader);
    wk_loader_load_state_dict(loader, wk_loader_state_dict(loader));
    wk_table_select(wk_read_csv(paths->csv, WK_OPTS(wk_csv_opts, .encoding = "WINDOWS-1252")),
                    (const char *[]){"ä", "X"}, 2, NULL);
    wk_image_folder *folder = wk_image_folder_open(
        paths->images, WK_OPTS(wk_image_opts, .resize = WK_DIMS(3, 3), .skip_unreadable = true));
    wk_loader_next(wk_loader_from_image_folder(folder, 3, NULL));
    wk_metrics *metrics = wk_metrics_new();
    wk_metrics_add(metrics, "loss", 0, 1);
    wk_metrics_load_state_dict(metrics, wk_metrics_state_dict(metrics));
    wk_metrics_save_csv(metrics, paths->output);
    wk_metrics_save_svg(metrics, paths->output, NULL);
    wk_progress_report(wk_progress_new("epoch", 2, NULL), "loss", 1);
}

TEST(everything_survives_each_failed_allocation)
{
    inputs paths = {FILE_WITH("a.idx", "\0\0\x08\1\0\0\0\3abc"), FILE_WITH("a.csv", CSV_BYTES),
                    temporary_path("images"), temporary_path("output")};
    ck_assert(mkdir(paths.images, 0700) == 0 && mkdir(temporary_path("images/cat"), 0700) == 0);
    FILE_WITH("images/cat/1.png", PNG_BYTES);
    FILE_WITH("images/cat/2.webp", WEBP_BYTES);
    FILE_WITH("images/cat/3.bmp", BMP_BYTES);
    FILE_WITH("images/cat/4.heic", "");
    ck_assert_int_gt(fail_each_allocation(use_everything, &paths), 50);
    ck_assert_int_gt(exhaust_memory_at_each_allocation(use_everything, &paths), 50);
}

extern _Thread_local int next_fopen_error; /* of support/failing_disk.c */

TEST(no_image_is_skipped_for_a_lack_of_memory)
{
    ck_assert_int_eq(mkdir(temporary_path("cat"), 0700), 0);
    FILE_WITH("cat/1.png", PNG_BYTES);
    FILE_WITH("cat/2.png", PNG_BYTES);
    next_fopen_error = ENOMEM;
    wk_image_folder_open(temporary_path("."), WK_OPTS(wk_image_opts, .skip_unreadable = true));
    ASSERT_ERROR(WK_ERROR_MEMORY, "1.png");
}

static void save_log(void *metrics)
{
    wk_metrics_save_csv(metrics, temporary_path("log"));
}

static void save_chart(void *metrics)
{
    wk_metrics_save_svg(metrics, temporary_path("log"), NULL);
}

LOOP_TEST(metrics_survive_each_failed_write, 2 * WAYS_TO_FAIL_WRITES)
{
    wk_metrics *metrics = wk_metrics_new();
    for (int step = 0; step < 1000; step++)
        wk_metrics_add(metrics, "loss", step, 1.0 / (step + 1));
    FILE_WITH("log", "old");
    ck_assert_int_ge(fail_each_write(_i % 2 ? save_chart : save_log, metrics, _i / 2), 4);
}

TEST(an_image_cut_anywhere_is_refused)
{
    ASSERT_VALUES(wk_read_image(FILE_WITH("a.png", PNG_BYTES), NULL), 0.2, 0.2, 0.2);
    const char *path = temporary_path("cut.png");
    for (size_t size = 0; size < sizeof PNG_BYTES - 1; size++) {
        FILE *stream = fopen(path, "wb");
        fwrite(PNG_BYTES, 1, size, stream);
        fclose(stream);
        ck_assert_ptr_null(wk_read_image(path, NULL));
        ASSERT_ERROR(WK_ERROR_FORMAT, "cut.png");
    }
}

TEST(any_text_is_a_table_or_an_error)
{
    static const char *const pieces[] = {"1", "0",  "23",   ",",    ",",     ";",   ".", "\"",
                                         " ", "a",  "\n",   "\n",   "\n",    "\r",  "#", "-",
                                         "e", "\t", "\xff", "\xfe", "total", "sep="};
    const char *path = temporary_path("random.csv");
    uint32_t state = 1;
    for (int round = 0; round < 3000; round++) {
        FILE *stream = fopen(path, "wb");
        for (int i = 0; i < round % 24; i++) {
            state = state * 1664525 + 1013904223;
            fputs(pieces[(state >> 16) % (sizeof pieces / sizeof *pieces)], stream);
        }
        fclose(stream);
        wk_scope *scope = wk_scope_open();
        wk_table *table = wk_read_csv(path, WK_OPTS(wk_csv_opts, .allow_missing = round % 5 == 0));
        if (!wk_table_tensor(table, NULL))
            ASSERT_ERROR(WK_ERROR_FORMAT, "random.csv");
        wk_scope_close(scope);
    }
}

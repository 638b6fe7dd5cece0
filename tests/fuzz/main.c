/* libFuzzer's entry points. It leaves options that start with two dashes to this file:
 *
 *     --target=NAME    which target to run; without it, their names are listed
 *     --seeds=FOLDER   write the target's seeds there, and stop
 *     --seconds=N      stop after so much CPU time
 */
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *result, size_t room, unsigned seed);

extern const fuzz_target onnx_target, safetensors_target, npy_target, checkpoint_target, idx_target,
    csv_target, image_target, einsum_target, axes_target;

static const fuzz_target *const targets[] = {&onnx_target,       &safetensors_target, &npy_target,
                                             &checkpoint_target, &idx_target,         &csv_target,
                                             &image_target,      &einsum_target,      &axes_target};

enum {
    SMALL_CAP = 4 << 20,  /* keeps what a model may compute short */
    LARGE_CAP = 64 << 20, /* more than any input's size can justify */
    HANG_SECONDS = 20,
    MESSAGE_KINDS = 1024,
    TELLING_LETTERS = 48
};

static const fuzz_target *target;
static const char *seed_folder;
static double cpu_seconds;
static long long run_count, accepted_count;
static char folder[PATH_MAX], input_path[PATH_MAX + sizeof "/input"];
static int input_file;

/* libFuzzer cannot see into YAJL, libpng or libjpeg, but a new message shows a new path. */
__attribute__((section("__libfuzzer_extra_counters"), used)) static uint8_t messages[MESSAGE_KINDS];

void report_fault(const char *what)
{
    fprintf(stderr, "FAULT: expected: %s. The pending error: \"%s\"\n", what, wk_error_message());
    abort();
}

bool succeeded(const void *result)
{
    REQUIRE(!result == (wk_error() != WK_OK));
    return result;
}

void touch(const wk_tensor *x)
{
    REQUIRE(x);
    wk_clone((wk_tensor *)x);
}

const char *as_file(const void *bytes, size_t size)
{
    REQUIRE(pwrite(input_file, bytes, size, 0) == (ssize_t)size);
    REQUIRE(ftruncate(input_file, (off_t)size) == 0);
    return input_path;
}

char *as_text(const uint8_t *bytes, size_t size)
{
    char *text = wk_handle_new(size + 1, NULL);
    REQUIRE(text);
    return memcpy(text, bytes, size);
}

const char *next_seed_path(void)
{
    static char path[PATH_MAX];
    static int count;
    snprintf(path, sizeof path, "%s/seed-%d", seed_folder, count++);
    return path;
}

void write_seed(const void *bytes, size_t size)
{
    FILE *file = fopen(next_seed_path(), "wb");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

void write_gzipped_seed(const void *bytes, size_t size)
{
    gzFile file = gzopen(next_seed_path(), "wb");
    REQUIRE(file && gzfwrite(bytes, 1, size, file) == size && gzclose(file) == Z_OK);
}

void write_text_seeds(const char *const *texts, int count)
{
    for (int i = 0; i < count; i++)
        write_seed(texts[i], strlen(texts[i]));
}

static void *allocate_capped(size_t size, void *user)
{
    (void)user;
    size_t cap = target->may_run_out ? SMALL_CAP : LARGE_CAP;
    return size <= cap && wk_memory_held() <= cap - size ? malloc(size) : NULL;
}

static void release_capped(void *memory, size_t size, void *user)
{
    (void)size;
    (void)user;
    free(memory);
}

static void remove_folder(void)
{
    unlink(input_path);
    rmdir(folder);
}

static void make_folder(void)
{
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/wick-fuzz-XXXXXX", parent ? parent : "/tmp");
    REQUIRE(mkdtemp(folder));
    snprintf(input_path, sizeof input_path, "%s/input", folder);
    input_file = open(input_path, O_CREAT | O_WRONLY, 0600);
    REQUIRE(input_file >= 0 && atexit(remove_folder) == 0);
}

static double cpu_time(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static void print_counts(void)
{
    printf("%s: %lld inputs, %lld without an error, in %.0f s of CPU time\n", target->name,
           run_count, accepted_count, cpu_time());
}

static void on_hang(int signal_number)
{
    (void)signal_number;
    static const char message[] = "FAULT: the input hangs\n";
    if (write(STDERR_FILENO, message, sizeof message - 1) >= 0)
        abort();
}

static const char *option(char **arguments, const char *prefix, const char *fallback)
{
    for (; *arguments; arguments++) {
        if (strncmp(*arguments, prefix, strlen(prefix)) == 0)
            return *arguments + strlen(prefix);
    }
    return fallback;
}

static const fuzz_target *find_target(const char *name)
{
    for (int i = 0; i < COUNT_OF(targets); i++) {
        if (!name)
            puts(targets[i]->name);
        else if (strcmp(name, targets[i]->name) == 0)
            return targets[i];
    }
    if (name)
        fprintf(stderr, "There is no fuzz target \"%s\"\n", name);
    exit(name ? 2 : 0);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    static const wk_allocator capped = {allocate_capped, release_capped, NULL};
    (void)count;
    target = find_target(option(*arguments, "--target=", NULL));
    seed_folder = option(*arguments, "--seeds=", NULL);
    cpu_seconds = strtod(option(*arguments, "--seconds=", "inf"), NULL);
    make_folder();
    wk_set_num_threads(1);
    wk_set_error_handler(NULL, NULL);
    if (seed_folder) {
        wk_seed(0);
        target->write_seeds();
        REQUIRE(wk_error() == WK_OK);
        exit(0);
    }
    wk_set_cache_limit(0);
    wk_set_allocator(&capped);
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_hang}, NULL);
    return atexit(print_counts);
}

/* What is in quotes comes from the input, and says nothing of the path. */
static void count_message(const char *message)
{
    unsigned hash = 0;
    bool quoted = false;
    for (int letters = 0; *message && letters < TELLING_LETTERS; message++) {
        quoted ^= *message == '"' || *message == '\'';
        if (!quoted && islower((unsigned char)*message)) {
            hash = hash * 31 + (unsigned char)*message;
            letters++;
        }
    }
    messages[hash % MESSAGE_KINDS] = 1;
}

static int lowest_free_descriptor(void)
{
    int descriptor = dup(input_file);
    close(descriptor);
    return descriptor;
}

/* Whether wick holds no more afterwards than before. */
static bool run_without_growth(const uint8_t *bytes, size_t size)
{
    size_t held = wk_memory_held();
    wk_scope *scope = wk_scope_open();
    wk_seed(0);
    target->run(bytes, size);
    REQUIRE(wk_error() != WK_ERROR_MEMORY || target->may_run_out);
    REQUIRE(wk_error() == WK_OK || *wk_error_message());
    count_message(wk_error_message());
    run_count++;
    accepted_count += wk_error() == WK_OK;
    wk_clear_error();
    wk_scope_close(scope);
    return wk_memory_held() <= held;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* libFuzzer's own timeout goes by the clock, which a busy machine would set off. */
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = HANG_SECONDS}, NULL);
    int descriptor = lowest_free_descriptor();
    /* The scopes' own arrays stay once they have grown, so only a second growth is a leak. */
    if (!run_without_growth(bytes, size))
        REQUIRE(run_without_growth(bytes, size));
    REQUIRE(lowest_free_descriptor() == descriptor);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    if (cpu_time() >= cpu_seconds)
        exit(0);
    seed_choices(seed);
    wk_scope *scope = wk_scope_open();
    size = target->mutate(bytes, size, room);
    wk_scope_close(scope);
    return size;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *result, size_t room, unsigned seed)
{
    if (!target->cross)
        return 0;
    seed_choices(seed);
    wk_scope *scope = wk_scope_open();
    size_t size = target->cross(first, first_size, second, second_size, result, room);
    wk_scope_close(scope);
    return size;
}

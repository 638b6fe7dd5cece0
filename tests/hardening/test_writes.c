/* Files are written whole or not at all. libwick_data's writers are in data/test_data.c. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"

static void save_safetensors(void *model)
{
    wk_save_safetensors(wk_state_dict(model), temporary_path("file"), NULL);
}

static void save_npy(void *model)
{
    wk_save_npy(wk_t(wk_get_parameter(model, "0.weight")), temporary_path("file"));
}

static void save_checkpoint(void *model)
{
    wk_checkpoint *checkpoint = wk_checkpoint_new();
    wk_checkpoint_put(checkpoint, "model", wk_state_dict(model));
    wk_checkpoint_put_text(checkpoint, "note", "text");
    wk_checkpoint_save(checkpoint, temporary_path("file"));
}

static void export_with(wk_module *model, bool external_data)
{
    wk_export_onnx(model, WK_TENSORS(wk_ones(WK_DIMS(1, 64), NULL)), temporary_path("file"),
                   WK_OPTS(wk_export_opts, .external_data = external_data));
}

static void export_one_file(void *model)
{
    export_with(model, false);
}

static void export_two_files(void *model)
{
    export_with(model, true);
}

/* Its tensors are both smaller and larger than the buffer of a wk_file. */
static wk_module *new_model(void)
{
    return wk_nn_sequential(WK_MODULES(wk_nn_linear(64, 48, NULL), wk_nn_linear(48, 32, NULL),
                                       wk_nn_linear(32, 32, NULL)));
}

static void (*const writers[])(void *model) = {save_safetensors, save_npy, save_checkpoint,
                                               export_one_file, export_two_files};
enum {
    WRITERS = sizeof writers / sizeof *writers
};

LOOP_TEST(a_failed_write_makes_no_file, WRITERS *WAYS_TO_FAIL_WRITES)
{
    ck_assert_int_ge(fail_each_write(writers[_i % WRITERS], new_model(), _i / WRITERS), 4);
}

LOOP_TEST(a_failed_write_leaves_the_old_files, WRITERS *WAYS_TO_FAIL_WRITES)
{
    writers[_i % WRITERS](new_model());
    ck_assert_int_ge(fail_each_write(writers[_i % WRITERS], new_model(), _i / WRITERS), 4);
}

static void assert_holds(const char *path, const char *expected)
{
    char text[100] = "";
    FILE *stream = fopen(path, "rb");
    ck_assert(stream && fread(text, 1, sizeof text - 1, stream) > 0);
    fclose(stream);
    ck_assert_str_eq(text, expected);
}

static wk_file *file_with(const char *path, const char *text)
{
    wk_file *file = wk_file_create(path);
    wk_file_write(file, text, strlen(text));
    return file;
}

TEST(a_full_device_is_an_error)
{
    wk_file *file = file_with("/dev/full", "text");
    wk_file_commit(file);
    ASSERT_ERROR(WK_ERROR_IO, "cannot write \"/dev/full\"");
    wk_file_commit(file);
    ASSERT_ERROR(WK_ERROR_IO, "no longer open");
}

TEST(a_link_stays_and_its_target_keeps_its_permissions)
{
    const char *link = temporary_path("link"), *target = temporary_path("target");
    ck_assert(symlink("middle", link) == 0 && symlink(target, temporary_path("middle")) == 0);
    wk_file_commit(file_with(link, "first"));
    assert_holds(target, "first");
    chmod(target, 0640);
    wk_file_commit(file_with(link, "second"));
    assert_holds(target, "second");
    struct stat status;
    ck_assert(stat(target, &status) == 0 && (status.st_mode & 0777) == 0640);
}

TEST(a_forked_child_leaves_an_unfinished_file_alone)
{
    const char *path = temporary_path("file");
    wk_scope *scope = wk_scope_open();
    wk_file *file = file_with(path, "once");
    pid_t child = fork();
    if (child == 0) {
        fflush(NULL); /* as exit does */
        wk_scope_close(scope);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    ck_assert_int_eq(wk_file_commit(file), WK_OK);
    assert_holds(path, "once");
}

TEST(discarding_removes_each_unfinished_file)
{
    const char *path = temporary_path("file");
    wk_file *first = file_with(path, "first"), *done = file_with(path, "done");
    wk_file *last = file_with(path, "last");
    wk_file_commit(done);
    wk_file_discard_all();
    wk_file_commit(first);
    ASSERT_ERROR(WK_ERROR_IO, "cannot write");
    wk_file_commit(last);
    ASSERT_ERROR(WK_ERROR_IO, "cannot write");
    assert_holds(path, "done");
}

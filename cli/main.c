/* The wick program: it chooses a command, and turns the pending error into an exit status. */
#include "cli/command.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "cli/device.h"
#include "cli/interrupt.h"

static const command *const commands[] = {
    &inspect_command,  &run_command,   &convert_command, &train_command,
    &quantize_command, &bench_command, &devices_command, NULL};

static void print_overview(FILE *stream)
{
    fputs("Usage: wick COMMAND MODEL.onnx [options]\n\n"
          "Inspect, run, convert, train, quantize and time ONNX models.\n\n"
          "Commands:\n",
          stream);
    for (const command *const *entry = commands; *entry; entry++)
        fprintf(stream, "  %-9s %s\n", (*entry)->name, (*entry)->summary);
    fputs("\nOptions:\n"
          "  --help    show this text, or after a command, that command's options\n"
          "  --version show the version\n\n"
          "Examples:\n"
          "  wick inspect model.onnx\n"
          "  wick run model.onnx --inputs in.safetensors --outputs out.safetensors\n"
          "  wick convert model.onnx model11.onnx --opset 11\n"
          "  wick train model.onnx --data photos --classes 5 --loss cross_entropy \\\n"
          "      --lr 1e-4 --out tuned.onnx\n\n"
          "The exit status is 0 when done, 1 on failure, and 2 for wrong usage.\n",
          stream);
}

static const command *find_command(const char *name)
{
    for (const command *const *entry = commands; *entry; entry++)
        if (same_text((*entry)->name, name))
            return *entry;
    misuse("there is no %s \"%s\"", *name == '-' ? "option" : "command", name);
    return NULL;
}

/* Errors wait until the end, since a command may recover from one or add to its message. */
static void print_warning(wk_status status, const char *message, void *user)
{
    if (status == WK_OK)
        wk_print_error(status, message, user);
}

static void execute(const command *chosen, char **arguments)
{
    const char *operands[MAX_OPERANDS] = {0};
    if (!parse_arguments(chosen, arguments, operands))
        return;
    if (common_settings.help)
        print_command_help(chosen);
    else if (!common_settings.threads || wk_set_num_threads((int)common_settings.threads) == WK_OK)
        chosen->run(operands);
    if (chosen != &devices_command)
        note_fallbacks();
}

/* Returns the command that the arguments name, if they do. */
static const command *dispatch(char **arguments)
{
    const command *chosen = NULL;
    if (same_text(arguments[0], "--version")) {
        printf("wick %s\n", wk_version());
    } else if (!is_one_of(arguments[0], "--help|-h|help")) {
        if ((chosen = find_command(arguments[0])))
            execute(chosen, arguments + 1);
    } else if (!arguments[1]) {
        print_overview(stdout);
    } else if ((chosen = find_command(arguments[1]))) {
        print_command_help(chosen);
    }
    return chosen;
}

static int exit_status(const command *chosen)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        reject("cannot write to standard output: %s", strerror(errno));
    if (ok())
        return 0;
    const char *name = chosen ? format("wick %s", chosen->name) : "wick";
    fprintf(stderr, "%s: %s\n", name, printable(with_own_cures(wk_error_message())));
    if (wk_error() != STATUS_MISUSE)
        return 1;
    if (chosen)
        fprintf(stderr, "Usage: %s %s\n", name, chosen->usage);
    fprintf(stderr, "Try \"%s --help\".\n", name);
    return 2;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return 2;
    }
    signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and its temporary file is removed */
    handle_interrupts();
    wk_set_error_handler(print_warning, NULL);
    wk_scope *program = wk_scope_open();
    int status = exit_status(dispatch(argv + 1));
    wk_scope_close(program);
    end_if_interrupted();
    return status;
}

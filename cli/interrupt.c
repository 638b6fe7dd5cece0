#include "cli/interrupt.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>
#include <wick/file.h>

/* Ctrl-C also ends the reader of a pipe, so SIGPIPE may come before the work is saved. */
static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

static pthread_t main_thread;
static volatile sig_atomic_t is_deferring, noted;

static void end_by(int number)
{
    wk_file_discard_all();
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(128 + number); /* the first process of a container outlives its own signals */
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The main thread takes it, so that it starts no file meanwhile. A launcher may pass on a signal
 * that came directly too, so one within a second is no second request. */
static void on_signal(int number)
{
    static double noted_at;
    if (!pthread_equal(pthread_self(), main_thread)) {
        pthread_kill(main_thread, number);
    } else if (noted ? number == SIGINT && seconds_now() > noted_at + 1 : !is_deferring) {
        end_by(number);
    } else if (!noted) {
        noted = number;
        noted_at = seconds_now();
    }
}

void handle_interrupts(void)
{
    main_thread = pthread_self();
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, old;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (sigaction(endings[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN) /* as by nohup */
            sigaction(endings[i], &action, NULL);
}

void defer_interrupts(bool defers)
{
    is_deferring = defers;
}

bool was_interrupted(void)
{
    return noted;
}

void end_if_interrupted(void)
{
    if (noted)
        end_by(noted);
}

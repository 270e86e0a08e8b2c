#include "server/signals.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "util/fd.h"

/* A handler has no argument to carry these. */
static atomic_int bell = -1;
static atomic_bool ending;

static struct {
    bool is_set;
    atomic_bool has_rung;
    struct sigaction inherited_action;
    struct itimerval inherited_timer;
} alarm_clock;

static void ring(int number)
{
    const int error = errno;
    const unsigned char byte = (unsigned char)number;
    const ssize_t ignored = write(bell, &byte, 1);

    (void)ignored; /* a full pipe will wake the loop anyway */
    errno = error;
}

static void ring_for_the_end(int number)
{
    ending = true;
    ring(number);
}

static void set_action(int number, void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static void catch_unless_ignored(int number, void (*handler)(int))
{
    struct sigaction current;

    if (sigaction(number, NULL, &current) == 0 && current.sa_handler != SIG_IGN)
        set_action(number, handler, SA_RESTART);
}

static void on_bell(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct signals *signals = data;
    unsigned char number = 0;

    if (read(fd, &number, 1) == 1)
        signals->on_signal(signals, number);
}

const atomic_bool *signals_ending(void)
{
    return &ending;
}

void signals_ignore_write_errors(bool ignore)
{
    set_action(SIGPIPE, ignore ? SIG_IGN : SIG_DFL, 0);
    set_action(SIGXFSZ, ignore ? SIG_IGN : SIG_DFL, 0);
}

static void mask_requests(int how, bool hangup_reloads)
{
    sigset_t requests;

    sigemptyset(&requests);
    sigaddset(&requests, SIGUSR1);
    sigaddset(&requests, SIGUSR2);
    if (hangup_reloads)
        sigaddset(&requests, SIGHUP);
    pthread_sigmask(how, &requests, NULL);
}

static void leave_in_peace(int number)
{
    _exit(0);
}

static void leave_as_if_killed(int number)
{
    _exit(EXIT_SIGNAL_BASE + number);
}

/* Nothing is bound yet, so there is nothing to clear up. PID 1 gets no signal that it doesn't
 * catch.
 */
void signals_hold(bool is_server)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};

    mask_requests(SIG_BLOCK, is_server);
    for (size_t i = 0; getpid() == 1 && i < COUNT(endings); i++)
        catch_unless_ignored(endings[i], leave_as_if_killed);
    if (is_server)
        set_action(SIGTERM, leave_in_peace, 0);
}

static void note_alarm(int number)
{
    alarm_clock.has_rung = true;
}

/* It repeats, since one signal may come between two calls. It starts a moment late, so that a wait
 * that knows the deadline ends by itself, and names its cause. */
void signals_interrupt_from(usec deadline)
{
    const usec interval = 50 * MILLISECOND;

    if (deadline == FOREVER)
        return;
    const usec delay = usec_max(deadline - clock_now(), 0) + interval;
    const struct itimerval timer = {
        .it_interval.tv_usec = (suseconds_t)interval,
        .it_value = {(time_t)(delay / SECOND), (suseconds_t)(delay % SECOND)}};
    alarm_clock.is_set = true;
    sigaction(SIGALRM, NULL, &alarm_clock.inherited_action);
    set_action(SIGALRM, note_alarm, 0);
    setitimer(ITIMER_REAL, &timer, &alarm_clock.inherited_timer);
}

bool signals_end_interruptions(void)
{
    if (alarm_clock.is_set) {
        setitimer(ITIMER_REAL, &alarm_clock.inherited_timer, NULL);
        sigaction(SIGALRM, &alarm_clock.inherited_action, NULL);
    }
    alarm_clock.is_set = false;
    return alarm_clock.has_rung;
}

bool signals_start(struct signals *signals, struct loop *loop, bool hangup_reloads,
                   void (*on_signal)(struct signals *signals, int number))
{
    *signals = (struct signals){loop, {-1, -1}, on_signal};
    if (!fd_nonblocking_pipe(signals->pipe) ||
        !loop_watch(loop, signals->pipe[0], AE_READABLE, on_bell, signals))
        return false;
    bell = signals->pipe[1];
    set_action(SIGTERM, ring_for_the_end, SA_RESTART);
    set_action(SIGUSR1, ring, SA_RESTART);
    set_action(SIGUSR2, ring, SA_RESTART);
    set_action(SIGCHLD, ring, SA_RESTART | SA_NOCLDSTOP);
    catch_unless_ignored(SIGINT, ring_for_the_end);
    if (hangup_reloads)
        set_action(SIGHUP, ring, SA_RESTART);
    else
        catch_unless_ignored(SIGHUP, ring_for_the_end);
    mask_requests(SIG_UNBLOCK, hangup_reloads);
    return true;
}

void signals_stop(struct signals *signals)
{
    bell = -1;
    loop_unwatch(signals->loop, signals->pipe[0]);
    fd_close(&signals->pipe[0]);
    fd_close(&signals->pipe[1]);
}

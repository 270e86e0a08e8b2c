#include "util/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/list.h"

/* A signal handler has no argument to carry these. */
static struct termios user_modes;
static atomic_bool is_raw;

bool terminal_open_pty(struct pty_pair *pair)
{
    pair->slave = -1;
    pair->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (pair->master >= 0 && grantpt(pair->master) == 0 && unlockpt(pair->master) == 0 &&
        ptsname_r(pair->master, pair->path, sizeof pair->path) == 0)
        pair->slave = open(pair->path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (pair->slave >= 0 && fd_set_nonblocking(pair->master))
        return true;
    fd_close(&pair->slave);
    fd_close(&pair->master);
    return false;
}

/* cfmakeraw would leave whatever else the last program set, such as IXOFF. */
void terminal_make_raw(struct termios *modes)
{
    modes->c_iflag = modes->c_oflag = modes->c_lflag = 0;
    modes->c_cc[VMIN] = 1;
    modes->c_cc[VTIME] = 0;
}

bool terminal_is_raw(void)
{
    return is_raw;
}

void terminal_restore(void)
{
    if (atomic_exchange(&is_raw, false))
        tcsetattr(STDIN_FILENO, TCSANOW, &user_modes);
}

static void restore_and_die(int number)
{
    terminal_restore();
    signal(number, SIG_DFL);
    raise(number);
}

/* A signal that has a handler ends the process in an orderly way, or not at all. */
static void catch_fatal_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,   SIGTRAP, SIGABRT,
                                  SIGBUS,  SIGFPE,  SIGSEGV, SIGUSR2,  SIGALRM, SIGTERM,
                                  SIGXCPU, SIGPROF, SIGSYS,  SIGVTALRM};
    struct sigaction action = {.sa_handler = restore_and_die};

    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction current;

        if (sigaction(numbers[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

bool terminal_enter_raw(void)
{
    if (tcgetattr(STDIN_FILENO, &user_modes) != 0)
        return false;
    struct termios modes = user_modes;
    terminal_make_raw(&modes);
    catch_fatal_signals();
    is_raw = true;
    return tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

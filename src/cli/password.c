#include "cli/password.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#define VARIABLE "AERELAY_PROXY_PASSWORD"

/* The interrupt key ends the line instead of the process, so that the echo is always restored. */
static bool read_unseen(int terminal, const char *user, struct password *password)
{
    struct termios usual;

    if (tcgetattr(terminal, &usual) != 0)
        return false;
    struct termios hidden = usual;
    hidden.c_lflag &= ~(tcflag_t)ECHO;
    hidden.c_cc[VINTR] = _POSIX_VDISABLE;
    hidden.c_cc[VEOL] = usual.c_cc[VINTR];
    tcsetattr(terminal, TCSANOW, &hidden);
    dprintf(terminal, "Proxy password for %s: ", user);
    const ssize_t size = read(terminal, password->text, sizeof password->text - 1);
    tcsetattr(terminal, TCSAFLUSH, &usual);
    dprintf(terminal, "\n");
    if (size > 0 && (cc_t)password->text[size - 1] == usual.c_cc[VINTR])
        raise(SIGINT);
    password->text[strcspn(password->text, "\r\n")] = '\0';
    return size > 0;
}

static bool ask(struct password *password, const char *user)
{
    const int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    const bool answered = terminal >= 0 && read_unseen(terminal, user, password);

    if (terminal >= 0)
        close(terminal);
    return answered;
}

bool password_obtain(struct password *password, const char *user, bool may_ask, struct fault *fault)
{
    const char *given = getenv(VARIABLE);

    if (password->is_set)
        return true;
    if (given != NULL)
        snprintf(password->text, sizeof password->text, "%s", given);
    else if (!may_ask || !ask(password, user))
        return FAIL_USAGE(fault, "-P needs a password: set " VARIABLE);
    password->is_set = strlen(password->text) <= PROXY_CREDENTIAL_MAX;
    return password->is_set ||
           FAIL_USAGE(fault, "the proxy password is too long: the limit is %d bytes",
                      PROXY_CREDENTIAL_MAX);
}

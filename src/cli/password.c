#include "cli/password.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#define VARIABLE "AERELAY_PROXY_PASSWORD"

/* The interrupt key ends the line instead of the process, so that the echo is always restored. */
static bool read_unseen(int terminal, const char *question, const char *name, char *text,
                        size_t room)
{
    struct termios usual;

    if (tcgetattr(terminal, &usual) != 0)
        return false;
    struct termios hidden = usual;
    hidden.c_lflag &= ~(tcflag_t)ECHO;
    hidden.c_cc[VINTR] = _POSIX_VDISABLE;
    hidden.c_cc[VEOL] = usual.c_cc[VINTR];
    tcsetattr(terminal, TCSANOW, &hidden);
    dprintf(terminal, "%s for %s: ", question, name);
    const ssize_t size = read(terminal, text, room - 1);
    text[size > 0 ? size : 0] = '\0';
    tcsetattr(terminal, TCSAFLUSH, &usual);
    dprintf(terminal, "\n");
    if (size > 0 && (cc_t)text[size - 1] == usual.c_cc[VINTR])
        raise(SIGINT);
    text[strcspn(text, "\r\n")] = '\0';
    return size > 0;
}

static bool ask(const char *question, const char *name, char *text, size_t room)
{
    const int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    const bool answered = terminal >= 0 && read_unseen(terminal, question, name, text, room);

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
    else if (!may_ask || !ask("Proxy password", user, password->text, sizeof password->text))
        return FAIL_USAGE(fault, "-P needs a password: set " VARIABLE);
    password->is_set = strlen(password->text) <= PROXY_CREDENTIAL_MAX;
    return password->is_set ||
           FAIL_USAGE(fault, "the proxy password is too long: the limit is %d bytes",
                      PROXY_CREDENTIAL_MAX);
}

static bool ask_for_key(const char *path, char *text, size_t room)
{
    return ask("Passphrase", path, text, room);
}

/* The bytes are wiped too, since other processes can read the environment as it first was. */
struct tls_passphrases password_take_for_keys(char copy[TLS_PASSPHRASE_SIZE])
{
    char *given = getenv(TLS_PASSPHRASE_VARIABLE);

    if (given == NULL)
        return (struct tls_passphrases){.ask = ask_for_key};
    snprintf(copy, TLS_PASSPHRASE_SIZE, "%s", given);
    memset(given, 0, strlen(given));
    unsetenv(TLS_PASSPHRASE_VARIABLE);
    return (struct tls_passphrases){.given = copy};
}

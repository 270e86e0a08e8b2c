/* Terminals: new ptys, raw mode, and the user's own. Failures leave errno set. */
#ifndef UTIL_TERMINAL_H
#define UTIL_TERMINAL_H

#include <stdbool.h>
#include <termios.h>

/* Both are closed on exec, and only the master is non-blocking. */
struct pty_pair {
    int master;
    int slave;
    char path[64]; /* of the slave */
};

/* After a failure both descriptors are -1. */
bool terminal_open_pty(struct pty_pair *pair);

/* Every byte passes unchanged in both directions, and none has a meaning. */
void terminal_make_raw(struct termios *modes);

/* Makes stdin's terminal raw until terminal_restore, or until a signal kills the process. */
bool terminal_enter_raw(void);

bool terminal_is_raw(void);

/* Harmless if it is not raw. */
void terminal_restore(void);

#endif

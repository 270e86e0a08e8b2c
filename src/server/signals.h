/* Signals as events of the main loop. There is one set for the process. */
#ifndef SERVER_SIGNALS_H
#define SERVER_SIGNALS_H

#include "io/loop.h"

struct signals {
    struct loop *loop;
    int pipe[2];
    void (*on_signal)(struct signals *signals, int number);
};

/* Becomes true with the first signal that asks the process to end. */
const atomic_bool *signals_ending(void);

/* With `ignore`, a closed pipe or a file size limit is an error of the write and not the end. */
void signals_ignore_write_errors(bool ignore);

/* For a start-up that may block. Keeps the signals that are requests, and would otherwise be fatal,
 * waiting for signals_start. Those that ask for the end bring it at once. */
void signals_hold(bool is_server);

/* Catches SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2 and SIGCHLD. SIGINT and, unless it means
 * reload, SIGHUP stay ignored if they are. False with errno set on failure. */
bool signals_start(struct signals *signals, struct loop *loop, bool hangup_reloads,
                   void (*on_signal)(struct signals *signals, int number));

/* Later signals only set signals_ending. Harmless after a failed start. */
void signals_stop(struct signals *signals);

/* From the deadline on, which may be FOREVER, makes system calls that block on the main thread fail
 * with EINTR. */
void signals_interrupt_from(usec deadline);

/* Ends that, and returns whether any may have failed. */
bool signals_end_interruptions(void);

#endif

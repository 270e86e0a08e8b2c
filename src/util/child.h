/* Child processes, each the leader of a process group. Any thread may call in. */
#ifndef UTIL_CHILD_H
#define UTIL_CHILD_H

#include <sys/types.h>

#include "util/list.h"

struct child {
    struct list node;
    pid_t pid;
    bool has_exited;
    int status; /* as waitpid gives it */
};

/* Starts command[0], looked up in PATH, with every signal unblocked and SIGPIPE as by default.
 * `variables` are NAME=VALUE settings for its environment; both lists end in NULL. Returns 0 or an
 * errno. */
int child_start(struct child *child, char *const command[], char *const variables[], int input,
                int output);

/* The same in a session of its own, with the terminal as stdin, stdout, stderr and controlling
 * terminal. */
int child_start_on_terminal(struct child *child, char *const command[], char *const variables[],
                            int terminal);

/* Once this is true, `status` is set. */
bool child_has_exited(struct child *child);

/* Call this before the struct is freed. */
void child_forget(struct child *child);

/* On SIGCHLD: reaps every child, also those that the process inherited, as PID 1 does. */
void child_reap_all(void);

#endif

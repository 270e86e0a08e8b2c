/* A command whose stdin and stdout are streams. */
#ifndef TRANSPORT_CHILD_H
#define TRANSPORT_CHILD_H

#include "io/stream.h"

/* The streams are pipes, since /dev/stdin can't be opened on a socket. */
struct child_streams {
    struct stream *input; /* swallows what the command is no longer there to read */
    struct stream *output;
};

/* Starts command[0], looked up in PATH, with every signal unblocked and SIGPIPE as by default.
 * `variables` are NAME=VALUE settings for its environment; both lists end in NULL. The caller
 * closes the streams and reaps the process. Returns its id, or -1. */
pid_t child_start(char *const command[], char *const variables[], struct child_streams *streams,
                  struct fault *fault);

#endif

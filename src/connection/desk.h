/* Stdin and stdout, for connect and listen. They outlast each client of -k. */
#ifndef CONNECTION_DESK_H
#define CONNECTION_DESK_H

#include "connection/rule.h"

struct desk {
    struct stdio_fd input;
    struct stdio_fd output;
    struct stream *source; /* with the layers that the options ask for; NULL until it is open */
    struct stream *sink;
    bool is_file;        /* stdin is a regular file */
    bool shares_output;  /* stdout is a socket of its own, which a shutdown would silence for the
                          * shell too */
    off_t end;           /* its size */
    uint64_t size;       /* what is left of it */
    uint64_t bytes_sent; /* to earlier clients */
};

/* Does nothing the second time. A desk starts out zeroed. */
bool desk_open(struct desk *desk, const struct rule *rule, struct fault *fault);

/* Splicing lends a file's pages to a local peer, who would see whatever overwrites them next. So
 * the file's end is always copied: the peer can't acknowledge that before it has read what was
 * lent. A run that may stop before the end copies all. */
void desk_protect_file(struct desk *desk, bool may_stop_early);

/* IO_DONE once all that was written has left the process; IO_WANT_READ is about desk->sink. */
struct io_result desk_flush(struct desk *desk);

void desk_close(struct desk *desk);

#endif

/* Moves bytes between a stream's descriptor and a kernel pipe without copying them.
 * Where the system can't, no pipe is ever made and nothing else here is reached. */
#ifndef IO_SPLICE_H
#define IO_SPLICE_H

#include "io/pool.h"
#include "io/stream.h"

bool splice_enlarge_pipe(int fd);

/* Moves up to `size` bytes into an empty pipe. False if nothing came: only an ordinary read can
 * tell why, since urgent data makes splice report both a false EAGAIN and a false EOF. */
bool splice_in(struct stream *source, struct kernel_pipe *pipe, size_t size);

/* Answers IO_DONE or IO_WANT_WRITE. On any failure it moves nothing and takes away the sink's
 * `splices`: an ordinary write then either works or tells why not. */
struct io_result splice_out(struct kernel_pipe *pipe, struct stream *sink);

#endif

#include "transport/stdio.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layer/lines.h"
#include "layer/raw.h"
#include "transport/opener.h"
#include "transport/stdio_stream.h"
#include "util/fd.h"

/* More than the socket buffers between two processes hold, unless they are tuned to. */
enum { COPIED_END = 64 * 1024 * 1024 };

struct stdio {
    struct stream *source; /* with the layers that the options ask for */
    struct stream *sink;   /* NULL until both are open */
};

uint64_t stdio_input_size(void)
{
    const off_t position = lseek(STDIN_FILENO, 0, SEEK_CUR);
    struct stat status;

    return fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode) && position >= 0 &&
                   position < status.st_size
               ? (uint64_t)(status.st_size - position)
               : 0;
}

/* Splicing lends a file's pages to any peer on this kernel, whatever its address, and that peer
 * would see whatever overwrites them next. So the file's end is always copied: the peer can't
 * acknowledge that before it has read what was lent. A run that may stop before the end copies
 * all. */
static off_t first_copied_offset(const struct rule_options *options)
{
    const bool may_stop_early = options->timeout > 0 || options->idle_timeout != UNSET ||
                                options->expect.size > 0 || options->receive_limit != UNSET;
    struct stat status;

    if (fstat(STDIN_FILENO, &status) != 0 || S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode))
        return UNSET;
    return may_stop_early || status.st_size < COPIED_END ? 0 : status.st_size - COPIED_END;
}

/* What --send gives is sent as it is, whatever -C says. */
static bool add_layers(struct stream **source, const struct rule_options *options)
{
    /* Any delay makes each line a read of its own, which --rate can then hold back. */
    const usec delay = usec_max(options->line_delay, options->rate != UNSET);

    return (!options->raw || raw_wrap(source)) && (!options->crlf || lines_wrap_crlf(source)) &&
           ((options->line_delay <= 0 && !options->lines) ||
            lines_wrap(source, delay, options->lines)) &&
           stream_push_back(*source, options->send);
}

static bool open_streams(struct stdio *stdio, const struct rule_options *options,
                         struct fault *fault)
{
    if (!options->no_stdin || fd_point_at_null(STDIN_FILENO))
        stdio->source = stdio_stream_input(first_copied_offset(options));
    if (stdio->source == NULL || !add_layers(&stdio->source, options))
        return FAIL_ERRNO(fault, STATUS_BROKEN, errno, "stdin");
    stdio->sink = stdio_stream_output(options->keep_open);
    if (stdio->sink == NULL)
        return FAIL_ERRNO(fault, STATUS_BROKEN, errno, "stdout");
    stdio->source->is_borrowed = stdio->sink->is_borrowed = true;
    return true;
}

static void stdio_open(struct opener *opener)
{
    const struct endpoint *endpoint = opener->handshake.endpoint;
    struct stdio *stdio = endpoint->state;

    if (stdio->sink != NULL || open_streams(stdio, endpoint->options, &opener->handshake.fault))
        opener_connected(opener, stdio->source, stdio->sink);
    else
        opener_failed(opener);
}

static bool stdio_prepare(struct endpoint *endpoint, struct preparation preparation,
                          struct fault *fault)
{
    if (endpoint->options->raw && !isatty(STDIN_FILENO))
        return FAIL_USAGE(fault, "--raw needs a terminal on stdin");
    endpoint->state = calloc(1, sizeof(struct stdio));
    return endpoint->state != NULL || FAIL_MEMORY(fault);
}

static void stdio_release(struct endpoint *endpoint)
{
    struct stdio *stdio = endpoint->state;

    if (stdio->sink != NULL)
        stdio->source->is_borrowed = stdio->sink->is_borrowed = false;
    stream_close(&stdio->source, false);
    stream_close(&stdio->sink, false);
    free(stdio);
}

static const char *stdio_name(const struct endpoint *endpoint, bool as_sink)
{
    return as_sink ? "stdout" : "stdin";
}

const struct transport stdio_transport = {.kind = ADDRESS_STDIO,
                                          .name = stdio_name,
                                          .prepare = stdio_prepare,
                                          .release = stdio_release,
                                          .open = stdio_open};

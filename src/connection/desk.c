#include "connection/desk.h"

#include <sys/stat.h>
#include <unistd.h>

#include "layer/lines.h"
#include "transport/stdio_stream.h"
#include "util/fd.h"

/* More than the socket buffers between two local processes hold, unless they are tuned to. */
enum { COPIED_END = 64 * 1024 * 1024 };

static struct stream *open_stream(struct stdio_fd *file, int fd)
{
    struct stream *stream = stdio_fd_open(file, fd) ? stdio_stream_new(file) : NULL;

    if (stream == NULL)
        stdio_fd_close(file);
    return stream;
}

/* What --send gives is sent as it is, whatever -C says. */
static bool add_layers(struct stream **source, const struct rule *rule)
{
    const struct rule_options *options = &rule->options;
    /* Any delay makes each line a read of its own, which --rate can then hold back. */
    const usec delay = usec_max(options->line_delay, options->rate != UNSET);

    return (!options->crlf || lines_wrap_crlf(source)) &&
           ((options->line_delay <= 0 && !options->lines) ||
            lines_wrap(source, delay, options->lines)) &&
           (options->send.size == 0 || lines_wrap_prefix(source, options->send)) &&
           rule_wrap_source(rule, source);
}

static void inspect(struct desk *desk)
{
    const off_t position = lseek(STDIN_FILENO, 0, SEEK_CUR);
    struct stat input = {0};
    struct stat output = {0};

    fstat(STDIN_FILENO, &input);
    fstat(STDOUT_FILENO, &output);
    desk->shares_output =
        S_ISSOCK(output.st_mode) && !(S_ISSOCK(input.st_mode) && input.st_ino == output.st_ino);
    desk->is_file = S_ISREG(input.st_mode);
    desk->end = input.st_size;
    if (desk->is_file && position >= 0 && position < input.st_size)
        desk->size = (uint64_t)(input.st_size - position);
}

bool desk_open(struct desk *desk, const struct rule *rule, struct fault *fault)
{
    if (desk->sink != NULL)
        return true;
    if (!rule->options.no_stdin || fd_point_at_null(STDIN_FILENO))
        desk->source = open_stream(&desk->input, STDIN_FILENO);
    if (desk->source == NULL || !add_layers(&desk->source, rule))
        return FAIL_ERRNO(fault, STATUS_BROKEN, errno, "stdin");
    inspect(desk);
    desk->sink = open_stream(&desk->output, STDOUT_FILENO);
    return desk->sink != NULL || FAIL_ERRNO(fault, STATUS_BROKEN, errno, "stdout");
}

void desk_protect_file(struct desk *desk, bool may_stop_early)
{
    if (desk->is_file && desk->source->inner == NULL)
        stdio_stream_copy_from(
            desk->source, may_stop_early || desk->end < COPIED_END ? 0 : desk->end - COPIED_END);
}

struct io_result desk_flush(struct desk *desk)
{
    if (desk->sink == NULL || desk->shares_output)
        return io_moved(0);
    return stream_shutdown(desk->sink, true);
}

void desk_close(struct desk *desk)
{
    if (desk->source != NULL)
        stdio_fd_close(&desk->input);
    if (desk->sink != NULL)
        stdio_fd_close(&desk->output);
    stream_close(&desk->source, false);
    stream_close(&desk->sink, false);
}

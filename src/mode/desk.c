#include "mode/desk.h"

#include <sys/stat.h>
#include <unistd.h>

#include "io/lines.h"
#include "io/stdio_stream.h"
#include "util/fd.h"

static struct stream *open_stream(struct inherited *file, int fd)
{
    struct stream *stream = inherited_open(file, fd) ? stdio_stream_new(file) : NULL;

    if (stream == NULL)
        inherited_close(file);
    return stream;
}

/* What --send gives is sent as it is, whatever -C says. */
static bool add_layers(struct stream **source, const struct rule *rule)
{
    const struct rule_options *options = &rule->options;

    return (!options->crlf || lines_wrap_crlf(source)) &&
           ((options->line_delay <= 0 && !options->lines) ||
            lines_wrap(source, usec_max(options->line_delay, 0), options->lines)) &&
           (options->send.size == 0 || lines_wrap_prefix(source, options->send)) &&
           rule_wrap_source(rule, source);
}

static void measure_input(struct desk *desk)
{
    const off_t position = lseek(STDIN_FILENO, 0, SEEK_CUR);
    struct stat status;

    desk->is_file = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    if (desk->is_file && position >= 0 && position < status.st_size)
        desk->size = (uint64_t)(status.st_size - position);
}

bool desk_open(struct desk *desk, const struct rule *rule, struct fault *fault)
{
    if (desk->sink != NULL)
        return true;
    if (!rule->options.no_stdin || fd_point_at_null(STDIN_FILENO))
        desk->source = open_stream(&desk->input, STDIN_FILENO);
    if (desk->source == NULL || !add_layers(&desk->source, rule))
        return FAIL_ERRNO(fault, STATUS_BROKEN, errno, "stdin");
    measure_input(desk);
    desk->sink = open_stream(&desk->output, STDOUT_FILENO);
    return desk->sink != NULL || FAIL_ERRNO(fault, STATUS_BROKEN, errno, "stdout");
}

/* A socket holds nothing back, and shutting it would silence the shell that shares it. */
struct io_result desk_flush(struct desk *desk)
{
    if (desk->sink == NULL || desk->output.way == INHERITED_SOCKET)
        return io_moved(0);
    return stream_shutdown(desk->sink, true);
}

void desk_close(struct desk *desk)
{
    if (desk->source != NULL)
        inherited_close(&desk->input);
    if (desk->sink != NULL)
        inherited_close(&desk->output);
    stream_close(&desk->source, false);
    stream_close(&desk->sink, false);
}

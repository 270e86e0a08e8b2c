/* A command as a transport. Its stdin and stdout are pipes, since /dev/stdin can't be opened on a
 * socket. A pipe has no reset, so the exit status stands for one in the output, and a signal in
 * the input. With --pty, two descriptors of a pty's master take the place of the pipes. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "transport/opener.h"
#include "util/child.h"
#include "util/fd.h"
#include "util/terminal.h"
#include "util/tripwire.h"

/* From the end of stdout to the exit. A command that runs on has half-closed. */
#define EXIT_PATIENCE SECOND

/* After its connection broke. It first gets the time to act on the bytes that it has. */
#define TERMINATE_AFTER SECOND
#define KILL_AFTER (3 * SECOND)
#define KILL_AT_EXIT_AFTER SECOND

#define EOF_KEY "\4"
#define FIRST_RETYPING (50 * MILLISECOND)

/* The stream of its stdin, which is closed last. */
struct command {
    struct stream input;
    struct child child;
    struct tripwire tripwire; /* for as long as a pipe to its stdin is open */
    struct timer retyping;    /* of the EOF, on a terminal */
    usec retyping_pause;
    bool is_failure_told;
    bool is_terminated;
    bool is_on_terminal;
    bool is_in_line; /* the terminal has a part of a line */
};

struct command_output {
    struct stream stream;
    struct command *command;
    usec ended_at; /* or 0 */
};

static struct command *command_of(struct stream *input)
{
    return CONTAINER_OF(input, struct command, input);
}

/* For a command that has exited. */
static struct io_result judge_exit(struct command *command, struct io_result success)
{
    const bool is_news = command->child.status != 0 && !command->is_failure_told;

    command->is_failure_told = true;
    return is_news ? io_error(ECHILD) : success;
}

static bool explain_exit(const struct command *command, int error, struct fault *fault)
{
    int status = command->child.status; /* the BSDs' macros take no const */

    if (error != ECHILD)
        return false;
    if (WIFSIGNALED(status))
        fault_record(fault, STATUS_REFUSED, 0, "killed by signal %d", WTERMSIG(status));
    else
        fault_record(fault, STATUS_REFUSED, 0, "exited with status %d", WEXITSTATUS(status));
    fault->command_status =
        WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

static void pipe_close(struct stream *stream, bool abort)
{
    fd_close(&stream->fd);
}

/* Its stdout. */

static struct io_result output_read(struct stream *stream, char *data, size_t size)
{
    struct command_output *output = CONTAINER_OF(stream, struct command_output, stream);
    const ssize_t got = read(stream->fd, data, size);
    /* That is how Linux says that nobody has the terminal open any more. */
    const struct io_result result = stream_after_read(stream, got < 0 && errno == EIO ? 0 : got);

    if (result.state == IO_EOF && output->command->is_on_terminal)
        output->command->input.reader_left = true;
    if (result.state != IO_EOF || output->ended_at == FOREVER)
        return result;
    if (output->ended_at == 0)
        output->ended_at = clock_now();
    const usec waited = clock_now() - output->ended_at;
    const bool has_exited = child_has_exited(&output->command->child);
    if (!has_exited && waited < EXIT_PATIENCE)
        return io_backoff(waited / 4);
    output->ended_at = FOREVER;
    return has_exited ? judge_exit(output->command, result) : result;
}

static bool output_explain(const struct stream *stream, int error, struct fault *fault)
{
    return explain_exit(((const struct command_output *)stream)->command, error, fault);
}

/* Its stdin. */

/* A command is free to answer without reading its input. */
static struct io_result input_write(struct stream *stream, const char *data, size_t size)
{
    const ssize_t written = write(stream->fd, data, size);

    return written < 0 && errno == EPIPE ? io_moved(size) : stream_after_write(stream, written);
}

static struct io_result input_shutdown(struct stream *stream)
{
    tripwire_remove(&command_of(stream)->tripwire);
    fd_close(&stream->fd);
    return io_moved(0);
}

/* A terminal that nobody has open fills up, and then stays ready for ever. */
static struct io_result terminal_write(struct stream *stream, const char *data, size_t size)
{
    const ssize_t written = write(stream->fd, data, size);
    const int error = errno;

    if (written < 0 && (error == EIO || (fd_poll(stream->fd, POLLOUT, 0) & POLLHUP) != 0))
        return io_moved(size);
    if (written > 0)
        command_of(stream)->is_in_line = data[written - 1] != '\n' && data[written - 1] != '\r';
    errno = error;
    return stream_after_write(stream, written);
}

/* A Ctrl-D ends one read only, and is lost if the terminal's mode changes before that. So it is
 * typed again and again, except while the terminal is raw and would take it for data. */
static void retype_eof(struct timer *timer)
{
    struct command *command = CONTAINER_OF(timer, struct command, retyping);
    const int fd = command->input.fd;
    struct termios mode;

    if (tcgetattr(fd, &mode) != 0 || ((mode.c_lflag & (ICANON | ISIG)) != 0 &&
                                      write(fd, EOF_KEY, 1) < 0 && !fd_would_block(errno)))
        return;
    command->retyping_pause = usec_min(2 * command->retyping_pause, SECOND);
    timer_start(timer, command->retyping_pause);
}

/* Within a line, the first Ctrl-D only hands the line over. */
static struct io_result terminal_shutdown(struct stream *stream)
{
    struct command *command = command_of(stream);

    for (;;) {
        const bool is_last = !command->is_in_line;
        const struct io_result result = terminal_write(stream, EOF_KEY, 1);

        command->is_in_line = !is_last && result.state != IO_DONE;
        if (is_last && result.state == IO_DONE)
            timer_start(&command->retyping, command->retyping_pause);
        if (is_last || result.state != IO_DONE)
            return result;
    }
}

static bool group_exists(struct command *command)
{
    return !child_has_exited(&command->child) || kill(-command->child.pid, 0) == 0;
}

/* Stdin stays open for as long as any process of the group could take its end for a clean one. */
static struct io_result end_group(struct command *command, bool is_exiting, usec waited)
{
    const usec terminate_in = is_exiting ? 0 : TERMINATE_AFTER - waited;
    const usec kill_in = (is_exiting ? KILL_AT_EXIT_AFTER : KILL_AFTER) - waited;

    if (!group_exists(command))
        return io_moved(0);
    if (kill_in <= 0) {
        kill(-command->child.pid, SIGKILL);
        return io_moved(0);
    }
    if (terminate_in <= 0 && !command->is_terminated) {
        kill(-command->child.pid, command->is_on_terminal ? SIGHUP : SIGTERM);
        command->is_terminated = true;
    }
    if (is_exiting && command->input.fd < 0)
        return io_moved(0);
    const usec next_signal_in = terminate_in > 0 ? terminate_in : kill_in;
    return io_pause(usec_min(io_backoff(waited).delay, next_signal_in));
}

static struct io_result input_finish(struct stream *stream, enum stream_end end, usec waited)
{
    struct command *command = command_of(stream);

    if (end != STREAM_END_CLEAN)
        return end_group(command, end == STREAM_END_EXIT, waited);
    return child_has_exited(&command->child) ? judge_exit(command, io_moved(0))
                                             : io_backoff(waited);
}

static bool input_explain(const struct stream *stream, int error, struct fault *fault)
{
    return explain_exit((const struct command *)stream, error, fault);
}

static void input_close(struct stream *stream, bool abort)
{
    struct command *command = command_of(stream);

    if (command->child.pid != 0)
        child_forget(&command->child);
    if (command->is_on_terminal)
        timer_stop(&command->retyping);
    tripwire_remove(&command->tripwire);
    pipe_close(stream, abort);
}

/* Starting it. */

/* Returns our end of a new pipe, and stores the command's end. */
static void *open_pipe(size_t size, const struct stream_ops *ops, int *their_end)
{
    const bool we_write = ops->write != NULL;
    struct stream *stream = NULL;
    int ends[2] = {-1, -1};

    if (fd_pipe(ends) && fd_set_nonblocking(ends[we_write]))
        stream = stream_new(size, ops, ends[we_write],
                            we_write ? STREAM_SHOWS_READER_LEFT : STREAM_DISCARDS);
    *their_end = ends[!we_write];
    if (stream == NULL) {
        fd_close(&ends[we_write]);
        return NULL;
    }
    stream->splices = true;
    stream->is_small_pipe = true;
    return stream;
}

static const struct stream_ops output_ops = {
    .read = output_read, .explain = output_explain, .close = pipe_close};

#define INPUT_OPS .finish = input_finish, .explain = input_explain, .close = input_close

/* What a command is started with. After a failure, some of it may be there. */
struct plumbing {
    struct command *command;
    struct command_output *output;
    int their_ends[2];
};

static bool open_pipes(struct plumbing *plumbing)
{
    static const struct stream_ops ops = {INPUT_OPS, .write = input_write,
                                          .shutdown = input_shutdown};

    plumbing->command = open_pipe(sizeof *plumbing->command, &ops, &plumbing->their_ends[0]);
    if (plumbing->command != NULL &&
        tripwire_lay(&plumbing->command->tripwire, &plumbing->command->input.fd))
        plumbing->output =
            open_pipe(sizeof *plumbing->output, &output_ops, &plumbing->their_ends[1]);
    return plumbing->output != NULL;
}

/* Takes over the descriptor, which may be -1. */
static void *open_master(size_t size, const struct stream_ops *ops, int fd, unsigned abilities)
{
    void *stream = fd >= 0 ? stream_new(size, ops, fd, abilities) : NULL;

    if (stream == NULL)
        fd_close(&fd);
    return stream;
}

static bool open_terminal(struct plumbing *plumbing, struct loop *loop)
{
    static const struct stream_ops ops = {INPUT_OPS, .write = terminal_write,
                                          .shutdown = terminal_shutdown};
    struct pty_pair pair;

    if (!terminal_open_pty(&pair))
        return false;
    plumbing->their_ends[0] = pair.slave;
    ioctl(pair.slave, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80});
    plumbing->command = open_master(sizeof *plumbing->command, &ops, pair.master, 0);
    if (plumbing->command == NULL)
        return false;
    plumbing->command->is_on_terminal = true;
    plumbing->command->retyping_pause = FIRST_RETYPING;
    timer_init(&plumbing->command->retyping, &loop->timers, retype_eof);
    plumbing->output = open_master(sizeof *plumbing->output, &output_ops,
                                   fcntl(pair.master, F_DUPFD_CLOEXEC, 0), STREAM_DISCARDS);
    return plumbing->output != NULL;
}

/* Returns 0 or an errno. */
static int start(const struct plumbing *plumbing, const struct handshake *handshake)
{
    struct child *child = &plumbing->command->child;
    const int *their_ends = plumbing->their_ends;
    const union ip *peer = &handshake->client.source;
    char address[sizeof "AERELAY_PEER_ADDR=" + sizeof(struct ip_name)];
    char port[sizeof "AERELAY_PEER_PORT=65535"];
    char *const variables[] = {address, port, NULL};

    snprintf(address, sizeof address, "AERELAY_PEER_ADDR=%s",
             ip_is_set(peer) ? ip_host(peer).text : "");
    snprintf(port, sizeof port, "AERELAY_PEER_PORT=%.0u", ip_port(peer));
    if (plumbing->command->is_on_terminal)
        return child_start_on_terminal(child, handshake->endpoint->command, variables,
                                       their_ends[0]);
    return child_start(child, handshake->endpoint->command, variables, their_ends[0],
                       their_ends[1]);
}

static void command_open(struct opener *opener)
{
    struct plumbing plumbing = {.their_ends = {-1, -1}};
    const bool is_plumbed = opener->handshake.endpoint->options->on_pty
                                ? open_terminal(&plumbing, opener->handshake.loop)
                                : open_pipes(&plumbing);
    const int error = is_plumbed ? start(&plumbing, &opener->handshake) : errno;
    struct command *command = plumbing.command;
    struct command_output *output = plumbing.output;

    fd_close(&plumbing.their_ends[0]);
    fd_close(&plumbing.their_ends[1]);
    if (output != NULL && error == 0) {
        output->command = command;
        tripwire_arm(&command->tripwire, command->child.pid);
        opener_connected(opener, &output->stream, &command->input);
        return;
    }
    opener->handshake.stream = output != NULL ? &output->stream : NULL;
    opener->sink = command != NULL ? &command->input : NULL;
    fault_record_unrunnable(&opener->handshake.fault, opener->handshake.endpoint->command[0],
                            error);
    opener_failed(opener);
}

static const char *command_name(const struct endpoint *endpoint, bool as_sink)
{
    return endpoint->command[0];
}

const struct transport command_transport = {.kind = ADDRESS_COMMAND,
                                            .name = command_name,
                                            .descriptors = 2 + TRIPWIRE_DESCRIPTORS,
                                            .privacy = "it runs a command",
                                            .open = command_open};

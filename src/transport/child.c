#include "transport/child.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/fd.h"

#if !HAVE_DECL_ENVIRON
extern char **environ;
#endif

static struct io_result pipe_read(struct stream *stream, char *data, size_t size)
{
    return stream_after_read(stream, read(stream->fd, data, size));
}

/* A command is free to answer without reading its input. */
static struct io_result pipe_write(struct stream *stream, const char *data, size_t size)
{
    const ssize_t written = write(stream->fd, data, size);

    return written < 0 && errno == EPIPE ? io_moved(size) : stream_after_write(stream, written);
}

static struct io_result pipe_shutdown(struct stream *stream, bool vouch)
{
    fd_close(&stream->fd);
    return io_moved(0);
}

static void pipe_close(struct stream *stream, bool abort)
{
    fd_close(&stream->fd);
}

/* Returns our end of a new pipe, and stores the command's end. */
static struct stream *open_pipe(bool we_write, int *their_end)
{
    static const struct stream_ops ops = {
        .read = pipe_read, .write = pipe_write, .shutdown = pipe_shutdown, .close = pipe_close};
    struct stream *stream = NULL;
    int ends[2] = {-1, -1};

    if (fd_pipe(ends) && fd_set_nonblocking(ends[we_write]))
        stream = stream_new(sizeof *stream, &ops, ends[we_write],
                            we_write ? STREAM_PIPE_OUT : STREAM_COMMAND);
    *their_end = ends[!we_write];
    if (stream == NULL) {
        fd_close(&ends[we_write]);
        return NULL;
    }
    stream->splices = true;
    stream->is_small_pipe = true;
    return stream;
}

static size_t list_length(char *const list[])
{
    size_t length = 0;

    while (list[length] != NULL)
        length++;
    return length;
}

static bool is_overridden(const char *setting, char *const variables[])
{
    for (; *variables != NULL; variables++) {
        if (strncmp(setting, *variables, strcspn(*variables, "=") + 1) == 0)
            return true;
    }
    return false;
}

static char **make_environment(char *const variables[])
{
    size_t count = list_length(variables);
    char **environment = calloc(count + list_length(environ) + 1, sizeof *environment);

    if (environment == NULL)
        return NULL;
    memcpy(environment, variables, count * sizeof *environment);
    for (char **setting = environ; *setting != NULL; setting++) {
        if (!is_overridden(*setting, variables))
            environment[count++] = *setting;
    }
    return environment;
}

/* A group of its own lets the command be ended together with what it has started. */
static void set_attributes(posix_spawnattr_t *attributes)
{
    sigset_t signals;

    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                             POSIX_SPAWN_SETPGROUP);
}

/* Returns 0 or an errno. */
static int spawn(pid_t *pid, char *const command[], char *const variables[], int input, int output)
{
    char **environment = make_environment(variables);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int error = ENOMEM;

    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    set_attributes(&attributes);
    if (environment != NULL &&
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0)
        error = posix_spawnp(pid, command[0], &actions, &attributes, command, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return error;
}

pid_t child_start(char *const command[], char *const variables[], struct child_streams *streams,
                  struct fault *fault)
{
    int input = -1;
    int output = -1;
    pid_t pid = -1;

    streams->input = open_pipe(true, &input);
    streams->output = streams->input != NULL ? open_pipe(false, &output) : NULL;
    const int error =
        streams->output != NULL ? spawn(&pid, command, variables, input, output) : errno;
    fd_close(&input);
    fd_close(&output);
    if (streams->output != NULL && error == 0)
        return pid;
    stream_close(&streams->input, true);
    stream_close(&streams->output, true);
    fault_record(fault, STATUS_REFUSED, error, "can't run %s", command[0]);
    return -1;
}

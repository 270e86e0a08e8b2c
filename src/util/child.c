#include "util/child.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/fd.h"

#if !HAVE_DECL_ENVIRON
extern char **environ;
#endif

/* Children belong to the whole process. The lock guards the list and every child's status. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list running = {&running, &running};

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

/* Ours are closed on exec anyway, but a library's may not be. */
static bool close_the_rest(posix_spawn_file_actions_t *actions)
{
#ifdef HAVE_SPAWN_CLOSEFROM
    return posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1) == 0;
#else
    return true;
#endif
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
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
        close_the_rest(&actions)) {
        fd_pause_creation();
        error = posix_spawnp(pid, command[0], &actions, &attributes, command, environment);
        fd_resume_creation();
    }
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return error;
}

/* The lock is held from here to end_start, so that no exit is reaped before its child is listed. */
static void begin_start(struct child *child)
{
    *child = (struct child){.pid = -1};
    list_init(&child->node);
    pthread_mutex_lock(&lock);
}

static int end_start(struct child *child, int error)
{
    if (error == 0)
        list_append(&running, &child->node);
    pthread_mutex_unlock(&lock);
    return error;
}

int child_start(struct child *child, char *const command[], char *const variables[], int input,
                int output)
{
    begin_start(child);
    return end_start(child, spawn(&child->pid, command, variables, input, output));
}

/* In the new process. Returns only after a failure. The terminal's keys must work even if we were
 * started in the background, with their signals ignored. */
static void become_on_terminal(char *const command[], char **environment, int terminal, int *report)
{
    static const int restored[] = {SIGPIPE, SIGXFSZ, SIGHUP, SIGINT, SIGQUIT, SIGTSTP};
    sigset_t none;

    for (size_t i = 0; i < COUNT(restored); i++)
        signal(restored[i], SIG_DFL);
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    if (setsid() < 0 || ioctl(terminal, TIOCSCTTY, 0) != 0)
        return;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (dup2(terminal, fd) < 0)
            return;
    }
#ifdef HAVE_SPAWN_CLOSEFROM
    if (dup2(*report, STDERR_FILENO + 1) < 0)
        return;
    *report = STDERR_FILENO + 1;
    fcntl(*report, F_SETFD, FD_CLOEXEC);
    closefrom(*report + 1);
#endif
    environ = environment;
    execvp(command[0], command);
}

/* posix_spawn has no portable way to give a controlling terminal. The pipe carries the errno of a
 * failure, and an exec closes it. Returns 0 or an errno. */
static int fork_on_terminal(pid_t *pid, char *const command[], char **environment, int terminal)
{
    int report[2] = {-1, -1};
    int error = 0;

    if (!fd_pipe(report))
        return errno;
    fd_pause_creation();
    *pid = fork();
    if (*pid == 0) {
        become_on_terminal(command, environment, terminal, &report[1]);
        error = errno;
        _exit(write(report[1], &error, sizeof error) < 0);
    }
    if (*pid < 0)
        error = errno;
    fd_resume_creation();
    fd_close(&report[1]);
    while (read(report[0], &error, sizeof error) < 0 && errno == EINTR)
        continue;
    fd_close(&report[0]);
    return error;
}

int child_start_on_terminal(struct child *child, char *const command[], char *const variables[],
                            int terminal)
{
    char **environment = make_environment(variables);

    begin_start(child);
    const int error = environment != NULL
                          ? fork_on_terminal(&child->pid, command, environment, terminal)
                          : ENOMEM;
    free(environment);
    return end_start(child, error);
}

/* The youngest is the likeliest to have exited. */
static void record_exit(pid_t pid, int status)
{
    for (struct list *node = running.prev; node != &running; node = node->prev) {
        struct child *child = CONTAINER_OF(node, struct child, node);

        if (child->pid == pid) {
            child->has_exited = true;
            child->status = status;
            list_remove(node);
            return;
        }
    }
}

bool child_has_exited(struct child *child)
{
    int status = 0;

    pthread_mutex_lock(&lock);
    if (!child->has_exited && waitpid(child->pid, &status, WNOHANG) != 0)
        record_exit(child->pid, status);
    const bool has_exited = child->has_exited;
    pthread_mutex_unlock(&lock);
    return has_exited;
}

void child_forget(struct child *child)
{
    pthread_mutex_lock(&lock);
    list_remove(&child->node);
    pthread_mutex_unlock(&lock);
}

void child_reap_all(void)
{
    int status = 0;

    pthread_mutex_lock(&lock);
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        record_exit(pid, status);
    pthread_mutex_unlock(&lock);
}

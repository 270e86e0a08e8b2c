#include "util/feeder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"

enum { ANCESTORS_MAX = 64, PROC_PATH_MAX = 64 };

/* A search of Linux's /proc for the writing end of an anonymous pipe. */
struct search {
    char pipe[PROC_PATH_MAX]; /* as a descriptor's link names it */
    pid_t ancestors[ANCESTORS_MAX];
    size_t ancestor_count;
    bool is_fed;
    bool is_kept_by_ancestor;
    bool is_kept_by_other; /* closed on exec: a shell's saved stdout, or a fresh fork's copy */
    bool has_hidden_ancestor;
    bool has_hidden_neighbour; /* in our session, as a producer under sudo is */
};

/* The number after the label in a file of /proc, or 0. */
static long read_field(const char *path, const char *label, int base)
{
    char text[1024];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t size = fd >= 0 ? read(fd, text, sizeof text - 1) : -1;

    fd_close(&fd);
    text[size > 0 ? size : 0] = '\0';
    const char *field = strstr(text, label);
    return field != NULL ? strtol(field + strlen(label), NULL, base) : 0;
}

static void list_ancestors(struct search *search)
{
    char path[PROC_PATH_MAX];

    for (pid_t pid = getppid(); pid > 0 && search->ancestor_count < ANCESTORS_MAX;
         pid = (pid_t)read_field(path, "\nPPid:", 10)) {
        search->ancestors[search->ancestor_count++] = pid;
        snprintf(path, sizeof path, "/proc/%ld/status", (long)pid);
    }
}

static bool is_ancestor(const struct search *search, pid_t pid)
{
    for (size_t i = 0; i < search->ancestor_count; i++) {
        if (search->ancestors[i] == pid)
            return true;
    }
    return false;
}

/* A shell holds a process substitution on a descriptor that its commands inherit. A parent that
 * only made the pipe for us keeps it to itself, or is in another session. */
static void inspect_descriptor(struct search *search, pid_t pid, long fd)
{
    char path[PROC_PATH_MAX];
    char target[PROC_PATH_MAX] = "";

    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", (long)pid, fd);
    if (readlink(path, target, sizeof target - 1) < 0 || strcmp(target, search->pipe) != 0)
        return;
    snprintf(path, sizeof path, "/proc/%ld/fdinfo/%ld", (long)pid, fd);
    const long flags = read_field(path, "flags:", 8);
    if ((flags & O_ACCMODE) == O_RDONLY)
        return;
    const bool is_private = fd != STDOUT_FILENO && (flags & O_CLOEXEC) != 0;
    if (is_ancestor(search, pid) &&
        (is_private || (fd != STDOUT_FILENO && getsid(pid) != getsid(0))))
        search->is_kept_by_ancestor = true;
    else if (is_private)
        search->is_kept_by_other = true;
    else
        search->is_fed = true;
}

/* All of them, since a shell moves its stdout aside while a command's is redirected. */
static void inspect_descriptors(struct search *search, pid_t pid)
{
    char path[PROC_PATH_MAX];
    char link[1];

    snprintf(path, sizeof path, "/proc/%ld/exe", (long)pid);
    if (readlink(path, link, sizeof link) < 0 && errno == EACCES) {
        *(is_ancestor(search, pid) ? &search->has_hidden_ancestor : &search->has_hidden_neighbour) =
            true;
        return;
    }
    snprintf(path, sizeof path, "/proc/%ld/fd", (long)pid);
    DIR *directory = opendir(path);
    if (directory == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        if (entry->d_name[0] != '.')
            inspect_descriptor(search, pid, strtol(entry->d_name, NULL, 10));
    }
    closedir(directory);
}

static void inspect_processes(struct search *search)
{
    DIR *directory = opendir("/proc");
    const pid_t session = getsid(0);

    if (directory == NULL)
        return;
    for (const struct dirent *entry; !search->is_fed && (entry = readdir(directory)) != NULL;) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid <= 0 || pid == getpid())
            continue;
        if (getsid(pid) == session || is_ancestor(search, pid))
            inspect_descriptors(search, pid);
        else
            inspect_descriptor(search, pid, STDOUT_FILENO);
    }
    closedir(directory);
}

enum feeder feeder_of_stdin(void)
{
    struct search search = {.pipe = ""};
    struct stat status;

    if (isatty(STDIN_FILENO))
        return FEEDER_PERSON;
    if (fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode) ||
        readlink("/proc/self/fd/0", search.pipe, sizeof search.pipe - 1) < 0)
        return FEEDER_UNKNOWN;
    if (strncmp(search.pipe, "pipe:", strlen("pipe:")) != 0)
        return FEEDER_PROGRAM;
    list_ancestors(&search);
    inspect_processes(&search);
    if (search.is_fed || (search.is_kept_by_other && !search.is_kept_by_ancestor))
        return FEEDER_PROGRAM;
    /* Where /proc hides other users' processes, it hides init too. */
    if (search.has_hidden_neighbour || access("/proc/1/status", R_OK) != 0)
        return FEEDER_UNKNOWN;
    return search.is_kept_by_ancestor || search.has_hidden_ancestor ? FEEDER_NOBODY
                                                                    : FEEDER_UNKNOWN;
}

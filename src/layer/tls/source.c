/* The bytes of a file, a pipe or a hashed directory, and whether they have changed. */
#include "layer/tls/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

enum { CHUNK_SIZE = 16 * 1024, SOURCE_MAX = 64 * 1024 * 1024 };

/* Once listed, it stays and never changes. */
struct pipe_contents {
    struct pipe_contents *next;
    BUF_MEM *bytes;
    dev_t device;
    ino_t inode;
    char path[];
};

static bool is_pipe(const struct stat *status)
{
    return !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode);
}

/* `status` is NULL if the path leads nowhere now. One pipe may go by several names. */
static const BUF_MEM *find_pipe(struct tls_store *store, const char *path,
                                const struct stat *status)
{
    if (status != NULL && !is_pipe(status))
        return NULL;
    pthread_mutex_lock(&store->lock);
    const struct pipe_contents *known = store->pipes;
    pthread_mutex_unlock(&store->lock);
    for (; known != NULL; known = known->next) {
        if (strcmp(known->path, path) == 0 ||
            (status != NULL && status->st_ino != 0 && known->inode == status->st_ino &&
             known->device == status->st_dev))
            return known->bytes;
    }
    return NULL;
}

static BUF_MEM *copy_of(const BUF_MEM *bytes)
{
    BUF_MEM *copy = BUF_MEM_new();

    if (copy == NULL || BUF_MEM_grow_clean(copy, bytes->length + 1) == 0) {
        BUF_MEM_free(copy);
        errno = ENOMEM;
        return NULL;
    }
    memcpy(copy->data, bytes->data, bytes->length);
    copy->length = bytes->length;
    return copy;
}

/* An empty one is not remembered: its writer has failed, and may do better next time. */
static bool remember_pipe(struct tls_store *store, const char *path, const struct stat *status,
                          const BUF_MEM *bytes)
{
    const size_t path_size = strlen(path) + 1;

    if (bytes->length == 0)
        return true;
    struct pipe_contents *known = malloc(sizeof *known + path_size);
    if (known == NULL || (known->bytes = copy_of(bytes)) == NULL) {
        free(known);
        return false;
    }
    known->device = status->st_dev;
    known->inode = status->st_ino;
    memcpy(known->path, path, path_size);
    pthread_mutex_lock(&store->lock);
    known->next = store->pipes;
    store->pipes = known;
    pthread_mutex_unlock(&store->lock);
    return true;
}

void source_forget_pipes(struct tls_store *store)
{
    while (store->pipes != NULL) {
        struct pipe_contents *known = store->pipes;

        store->pipes = known->next;
        BUF_MEM_free(known->bytes);
        free(known);
    }
}

/* These buffers wipe what they held when they move or are freed. */
static bool read_to_end(int fd, BUF_MEM *bytes)
{
    for (size_t size = 0; size < SOURCE_MAX;) {
        errno = ENOMEM;
        if (BUF_MEM_grow_clean(bytes, size + CHUNK_SIZE) == 0)
            return false;
        const ssize_t got = read(fd, bytes->data + size, CHUNK_SIZE);
        if (got < 0)
            return false;
        size += (size_t)got;
        bytes->length = size;
        if (got == 0)
            return true;
    }
    errno = EFBIG;
    return false;
}

static BUF_MEM *read_path(const struct loading *loading, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (loading->may_wait ? 0 : O_NONBLOCK));
    BUF_MEM *bytes = fd >= 0 ? BUF_MEM_new() : NULL;
    struct stat status;
    const bool is_read = bytes != NULL && fstat(fd, &status) == 0 && read_to_end(fd, bytes) &&
                         (!is_pipe(&status) || remember_pipe(loading->store, path, &status, bytes));
    const int error = errno;

    fd_close(&fd);
    if (is_read)
        return bytes;
    BUF_MEM_free(bytes);
    errno = error;
    return NULL;
}

BUF_MEM *source_read(const struct loading *loading, const char *what, const char *path)
{
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    const BUF_MEM *known = find_pipe(loading->store, path, exists ? &status : NULL);

    if (known == NULL && exists && is_pipe(&status) && !loading->may_wait) {
        fault_record(loading->fault, STATUS_TLS, 0, "%s is not a regular file", path);
        return NULL;
    }
    BUF_MEM *bytes = known != NULL ? copy_of(known) : read_path(loading, path);
    if (bytes == NULL)
        fault_record(loading->fault, STATUS_TLS, errno, "can't read the %s in %s", what, path);
    return bytes;
}

/* Eight hex digits, a dot and a number. */
static int is_hashed(const struct dirent *entry)
{
    const char *name = entry->d_name;

    return strspn(name, "0123456789abcdef") == 8 && name[8] == '.' && name[9] != '\0' &&
           name[9 + strspn(name + 9, "0123456789")] == '\0';
}

bool source_each_hashed(const char *directory, bool (*visit)(const char *path, void *data),
                        void *data)
{
    struct dirent **entries = NULL;
    const int count = scandir(directory, &entries, is_hashed, alphasort);
    bool goes_on = true;

    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        struct text text = text_on(path, sizeof path);

        text_add(&text, "%s/%s", directory, entries[i]->d_name);
        goes_on = goes_on && visit(path, data);
        free(entries[i]);
    }
    free(entries);
    return goes_on;
}

static void mix(uint64_t *stamp, uint64_t value)
{
    *stamp = (*stamp ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    *stamp ^= *stamp >> 32;
}

/* The time of the last change of status also tells of new permissions, and of a copy that kept its
 * time of modification. */
static void mix_status(uint64_t *stamp, const struct stat *status)
{
    mix(stamp, (uint64_t)status->st_dev);
    mix(stamp, (uint64_t)status->st_ino);
    mix(stamp, (uint64_t)status->st_size);
    mix(stamp, (uint64_t)status->st_mtim.tv_sec);
    mix(stamp, (uint64_t)status->st_mtim.tv_nsec);
    mix(stamp, (uint64_t)status->st_ctim.tv_sec);
    mix(stamp, (uint64_t)status->st_ctim.tv_nsec);
}

static bool mix_file(const char *path, void *stamp)
{
    struct stat status;

    if (stat(path, &status) == 0)
        mix_status(stamp, &status);
    return true;
}

uint64_t source_stamp(struct tls_store *store, const char *path)
{
    enum { PIPE_STAMP, MISSING_STAMP, FIRST_STAMP };
    uint64_t stamp = FIRST_STAMP;
    struct stat status;

    if (stat(path, &status) != 0)
        return find_pipe(store, path, NULL) != NULL ? PIPE_STAMP : MISSING_STAMP;
    if (is_pipe(&status))
        return PIPE_STAMP;
    if (S_ISDIR(status.st_mode))
        return source_each_hashed(path, mix_file, &stamp) ? stamp : MISSING_STAMP;
    mix_status(&stamp, &status);
    return stamp;
}

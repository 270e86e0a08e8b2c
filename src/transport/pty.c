/* A pty with a symbolic link to it, as a transport. It outlasts its connections, and reloads too.
 *
 * We keep the slave open ourselves. So the master never reports a hang-up, programs come and go
 * unnoticed, and what none has read yet waits in the pty. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "transport/device_stream.h"
#include "transport/opener.h"
#include "util/fd.h"
#include "util/terminal.h"

struct pty {
    struct list node;
    unsigned references; /* one for each endpoint */
    struct pty_pair pair;
    atomic_bool is_busy;
    char link[ADDRESS_HOST_SIZE];
};

struct pty_stream {
    struct stream stream;
    struct pty *pty;
    bool is_last; /* the pty goes when this connection ends */
};

/* Links belong to the whole process. The lock guards the list and the counts of references. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list ptys = {&ptys, &ptys};

/* The link. */

static bool is_linked(const struct pty *pty)
{
    char target[sizeof pty->pair.path] = "";

    return readlink(pty->link, target, sizeof target - 1) > 0 &&
           strcmp(target, pty->pair.path) == 0;
}

/* A link outlives a process that was killed. It then leads nowhere, or, since the system reuses
 * numbers, to our own pty or to another one that is younger than the link. */
static bool is_stale(const struct pty *pty)
{
    struct stat link;
    struct stat target;
    struct stat own;

    if (lstat(pty->link, &link) != 0 || !S_ISLNK(link.st_mode))
        return false;
    if (stat(pty->link, &target) != 0)
        return errno == ENOENT;
    return is_linked(pty) || (fstat(pty->pair.slave, &own) == 0 && target.st_dev == own.st_dev &&
                              S_ISCHR(target.st_mode) && target.st_atime > link.st_mtime &&
                              target.st_mtime > link.st_mtime && target.st_ctime > link.st_mtime);
}

static bool make_link(const struct pty *pty, struct fault *fault)
{
    if (is_stale(pty))
        unlink(pty->link);
    if (symlink(pty->pair.path, pty->link) == 0)
        return true;
    if (errno == EEXIST)
        return FAIL(fault, STATUS_REFUSED, "it exists, and is not a stale link");
    return FAIL_ERRNO(fault, STATUS_REFUSED, errno, "%s", "");
}

/* The pty. */

static bool open_raw(struct pty_pair *pair)
{
    struct termios modes;

    if (!terminal_open_pty(pair) || tcgetattr(pair->slave, &modes) != 0)
        return false;
    terminal_make_raw(&modes);
    modes.c_cflag = (modes.c_cflag & ~(tcflag_t)(CSIZE | PARENB)) | CS8;
    return tcsetattr(pair->slave, TCSANOW, &modes) == 0;
}

static void destroy(struct pty *pty)
{
    fd_close(&pty->pair.slave);
    fd_close(&pty->pair.master);
    free(pty);
}

static struct pty *create(const struct address *address, struct fault *fault)
{
    struct pty *pty = calloc(1, sizeof *pty);

    if (pty == NULL) {
        fault_record(fault, STATUS_REFUSED, 0, "out of memory");
        return NULL;
    }
    memcpy(pty->link, address->host, sizeof pty->link);
    if (!open_raw(&pty->pair)) {
        fault_record(fault, STATUS_REFUSED, errno, "no pty");
    } else if (make_link(pty, fault)) {
        list_append(&ptys, &pty->node);
        return pty;
    }
    destroy(pty);
    return NULL;
}

static struct pty *find(const char *link)
{
    LIST_EACH (node, &ptys) {
        if (strcmp(CONTAINER_OF(node, struct pty, node)->link, link) == 0)
            return CONTAINER_OF(node, struct pty, node);
    }
    return NULL;
}

static bool pty_claim(struct endpoint *endpoint, struct fault *fault)
{
    pthread_mutex_lock(&lock);
    struct pty *pty = find(endpoint->address.host);
    if (pty == NULL)
        pty = create(&endpoint->address, fault);
    if (pty != NULL)
        pty->references++;
    pthread_mutex_unlock(&lock);
    endpoint->state = pty;
    return pty != NULL || FAIL_IN(fault, "can't make %s", address_name(&endpoint->address).text);
}

static void pty_release(struct endpoint *endpoint)
{
    struct pty *pty = endpoint->state;

    pthread_mutex_lock(&lock);
    if (--pty->references == 0) {
        if (is_linked(pty))
            unlink(pty->link);
        list_remove(&pty->node);
        destroy(pty);
    }
    pthread_mutex_unlock(&lock);
}

/* A connection's stream. */

/* Closing the master discards what no program has read. On Linux, bytes that are still on their
 * way to the slave are counted only after a poll. */
static size_t pty_unsent(struct stream *stream)
{
    const struct pty_stream *self = CONTAINER_OF(stream, struct pty_stream, stream);
    const int slave = self->pty->pair.slave;

    return self->is_last && (fd_poll(slave, POLLIN, 0) & POLLIN) != 0 ? (size_t)fd_unread(slave)
                                                                      : 0;
}

static void pty_close(struct stream *stream, bool abort)
{
    CONTAINER_OF(stream, struct pty_stream, stream)->pty->is_busy = false;
}

static void refuse_open(struct opener *opener, const char *cause)
{
    fault_record(&opener->handshake.fault, STATUS_REFUSED, 0, "can't open %s: %s",
                 address_name(&opener->handshake.endpoint->address).text, cause);
    opener_failed(opener);
}

static void pty_open(struct opener *opener)
{
    static const struct stream_ops ops = {DEVICE_OPS, .unsent = pty_unsent, .close = pty_close};
    const struct endpoint *endpoint = opener->handshake.endpoint;
    struct pty *pty = endpoint->state;

    if (atomic_exchange(&pty->is_busy, true)) {
        refuse_open(opener, "it is in use");
        return;
    }
    struct pty_stream *self = stream_new(sizeof *self, &ops, pty->pair.master, DEVICE_ABILITIES);
    if (self == NULL) {
        pty->is_busy = false;
        refuse_open(opener, "out of memory");
        return;
    }
    self->pty = pty;
    self->is_last = !endpoint->is_reused;
    opener_connected(opener, &self->stream, NULL);
}

static bool pty_parse(struct address *address, const char *rest, struct fault *fault)
{
    if (rest[0] == '\0')
        return FAIL_USAGE(fault, "'pty:' needs the path of a link, as in pty:/tmp/ttyV0");
    if (strchr(rest, ',') != NULL)
        return FAIL_USAGE(fault, "'pty:%.200s': a pty has no settings, and is always raw", rest);
    return transport_keep_path(address, rest, fault);
}

const struct transport pty_transport = {.kind = ADDRESS_PTY,
                                        .prefix = "pty:",
                                        .parse = pty_parse,
                                        .is_device = true,
                                        .is_exclusive = true,
                                        .keeps_input = true,
                                        .privacy = "its target is a device",
                                        .claim = pty_claim,
                                        .release = pty_release,
                                        .open = pty_open};

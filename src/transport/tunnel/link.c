#include "transport/tunnel/link.h"

#include <stdlib.h>
#include <sys/resource.h>

#define TICK SECOND

/* Three heartbeats. A returning link has none: its other end may be serving a slow reader. */
#define SILENCE_MAX (15 * SECOND)
#define RETURN_MAX MINUTE

enum { IDLE_LINKS_MAX = 256, SHARE_MIN = 8, SHARE_OF_LIMIT = 16 };

/* An end that keeps the rules sends no more than a few frames without waiting for an answer. */
enum { FRAMES_AT_ONCE_MAX = 8 };

struct link_context *link_context_new(bool is_hub, struct fault *fault)
{
    struct tls_context *tls = tls_keyring_context(is_hub, TUNNEL_PROTOCOL, fault);
    struct link_context *context = tls != NULL ? malloc(sizeof *context) : NULL;

    if (context != NULL) {
        *context = (struct link_context){.references = 1, .tls = tls};
    } else if (tls != NULL) {
        tls_context_free(tls);
        fault_record(fault, STATUS_REFUSED, ENOMEM, "%s", "");
    }
    return context;
}

void link_context_release(struct link_context *context)
{
    if (context == NULL || --context->references > 0)
        return;
    tls_context_free(context->tls);
    free(context);
}

size_t link_descriptor_share(size_t most)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    const size_t share = (size_t)(limit.rlim_cur / SHARE_OF_LIMIT);
    return share < SHARE_MIN ? SHARE_MIN : size_min(share, most);
}

/* One link. */

void link_set_state(struct link *link, enum link_state state)
{
    struct link_set *set = link->set;

    if (link->state == LINK_SPARE)
        set->spare_count--;
    if (link->state == LINK_RETURNING)
        set->returning_count--;
    list_remove(&link->node);
    link->state = state;
    link->heard_at = clock_now();
    if (state == LINK_SPARE)
        set->spare_count++;
    if (state == LINK_RETURNING)
        set->returning_count++;
    if (state == LINK_LENT)
        stream_unwatch(link->tls, link->loop);
    else
        list_append(state == LINK_SPARE ? &set->spares : &set->others, &link->node);
}

void link_close(struct link *link, bool abort)
{
    if (link->state != LINK_LENT)
        link_set_state(link, LINK_LENT);
    stream_close(&link->tls, abort);
    link->set->link_count--;
    link_set_release(link->set);
    free(link);
}

static void lose(struct link *link, bool abort)
{
    link_set_state(link, LINK_LENT);
    link->set->hooks->on_lost(link);
    link_close(link, abort);
}

/* An idle link has room for a frame, unless it is as good as dead. The shutdown wakes its reader.
 */
void link_send(struct link *link, const struct link_frame *frame)
{
    if (link->is_broken)
        return;
    link->is_broken =
        frame_write(link->tls, frame).state != IO_DONE || stream_flush(link->tls).state != IO_DONE;
    if (link->is_broken)
        shutdown(link->tls->fd, SHUT_RDWR);
}

static void tell_of_spare(struct link_set *set)
{
    if (set->hooks->on_spare != NULL)
        set->hooks->on_spare(set);
}

/* As with a socket that was closed, an end is welcome and data gets a reset. */
static enum frame_verdict take_late_frame(struct link *link, const struct link_frame *frame)
{
    if (frame->type == FRAME_DATA) {
        lose(link, true);
        return FRAME_TOOK_LINK;
    }
    link->lender.awaits_end = false;
    return frame->type == FRAME_END ? FRAME_TAKEN : FRAME_UNEXPECTED;
}

static enum frame_verdict take_frame(struct link *link, const struct link_frame *frame)
{
    link->heard_at = clock_now();
    link->pinged_at = 0;
    link->is_proven = true;
    if (link->state != LINK_RETURNING)
        return link->set->hooks->on_frame(link, frame);
    if (link->lender.awaits_end)
        return take_late_frame(link, frame);
    if (frame->type != FRAME_DONE)
        return FRAME_UNEXPECTED;
    if (link->set->spare_count >= link->set->capacity) {
        link_close(link, false);
        return FRAME_TOOK_LINK;
    }
    link_set_state(link, LINK_SPARE);
    tell_of_spare(link->set);
    return FRAME_TAKEN;
}

static void fail(struct link *link, bool is_breach)
{
    struct link_set *set = link->set;

    if (is_breach || link->state == LINK_RETURNING)
        log_limited(set->loop->log, &set->errors, "%s: %s", set->name.text,
                    is_breach ? "the other end broke the rules of " TUNNEL_PROTOCOL
                              : "a link broke before the other end had passed a client's bytes on");
    lose(link, true);
}

static void on_readable(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct link *link = data;

    for (int i = 0; i < FRAMES_AT_ONCE_MAX; i++) {
        struct link_frame frame;
        const struct io_result result = frame_read(&link->reader, link->tls, &frame);

        if (result.state == IO_WANT_READ && !link->is_broken)
            return;
        if (result.state != IO_DONE) {
            fail(link, result.state == IO_ERROR && result.error == FRAME_ERROR);
            return;
        }
        const enum frame_verdict verdict = take_frame(link, &frame);
        if (verdict == FRAME_UNEXPECTED)
            break;
        if (verdict == FRAME_TOOK_LINK || !result.more)
            return;
    }
    fail(link, true);
}

/* Slow readers at the other end must not use up the room of links that come back promptly. */
static void close_oldest_returning(struct link_set *set)
{
    LIST_EACH (node, &set->others) {
        if (link_at(node)->state == LINK_RETURNING) {
            link_close(link_at(node), false);
            return;
        }
    }
}

/* Takes a lent link into the set, and reads what TLS may hold already. */
static bool admit(struct link *link, enum link_state state)
{
    struct link_set *set = link->set;

    if (set->is_closed || link->generation != set->generation ||
        (state == LINK_SPARE && set->spare_count >= set->capacity) ||
        !stream_watch(link->tls, set->loop, AE_READABLE, on_readable, link)) {
        link_close(link, false);
        return false;
    }
    if (state == LINK_RETURNING && set->returning_count >= set->capacity)
        close_oldest_returning(set);
    link_set_state(link, state);
    if (!timer_is_running(&set->tick))
        timer_start_deadline(&set->tick, TICK);
    if (state == LINK_SPARE)
        tell_of_spare(set);
    on_readable(NULL, -1, link, AE_NONE);
    return true;
}

/* Lending. */

void link_move(struct link *link, struct loop *loop)
{
    link->loop = loop;
    stream_move(link->tls, loop);
}

static void come_home(struct task *task)
{
    struct link *link = CONTAINER_OF(task, struct link, homecoming);

    link_move(link, link->set->loop);
    admit(link, LINK_RETURNING);
}

static void take_back(struct lender *lender, bool is_reusable, bool abort)
{
    struct link *link = CONTAINER_OF(lender, struct link, lender);

    if (is_reusable)
        link_send(link, &(struct link_frame){.type = FRAME_DONE});
    if (is_reusable && !link->is_broken)
        link_set_post(link->set, link->loop, &link->homecoming);
    else
        link_close(link, abort);
}

struct stream *link_lend(struct link *link, bool is_hub)
{
    struct stream *stream = link_stream_new(link->tls, &link->lender, is_hub);

    if (stream == NULL)
        link_close(link, true);
    return stream;
}

/* The set. */

bool link_set_add(struct link_set *set, struct stream *tls)
{
    struct link *link = malloc(sizeof *link);

    if (link == NULL) {
        stream_close(&tls, true);
        return false;
    }
    *link = (struct link){.set = link_set_retain(set),
                          .loop = set->loop,
                          .tls = tls,
                          .lender.take_back = take_back,
                          .state = LINK_LENT,
                          .generation = set->generation};
    list_init(&link->node);
    task_init(&link->homecoming, come_home);
    set->link_count++;
    return admit(link, LINK_SPARE);
}

static bool is_silent(const struct link *link)
{
    return clock_now() - link->heard_at >=
           (link->state == LINK_RETURNING ? RETURN_MAX : SILENCE_MAX);
}

static bool has_old_key(const struct link *link)
{
    return link->generation != link->set->generation;
}

/* All leave the set before the first hook, which may move the links that stay. */
static void lose_all(struct link_set *set, bool (*is_lost)(const struct link *link))
{
    struct list *const lists[] = {&set->spares, &set->others};
    struct list lost;

    list_init(&lost);
    for (size_t i = 0; i < COUNT(lists); i++) {
        LIST_EACH (node, lists[i]) {
            if (is_lost(link_at(node))) {
                list_remove(node);
                list_append(&lost, node);
            }
        }
    }
    LIST_EACH (node, &lost)
        lose(link_at(node), link_at(node)->state != LINK_RETURNING);
}

static void on_tick(struct timer *timer)
{
    struct link_set *set = CONTAINER_OF(timer, struct link_set, tick);

    lose_all(set, is_silent);
    if (set->link_count > 0)
        timer_start_deadline(timer, TICK);
    set->hooks->on_tick(set);
}

void link_set_init(struct link_set *set, const struct link_hooks *hooks, struct loop *loop,
                   struct link_context *context, const struct address *address)
{
    *set = (struct link_set){.hooks = hooks,
                             .references = 1,
                             .context = context,
                             .loop = loop,
                             .mailbox = loop->mailbox,
                             .capacity = link_descriptor_share(IDLE_LINKS_MAX),
                             .name = address_name(address)};
    context->references++;
    list_init(&set->spares);
    list_init(&set->others);
    timer_init(&set->tick, &loop->timers, on_tick);
}

struct link_set *link_set_retain(struct link_set *set)
{
    set->references++;
    return set;
}

void link_set_release(struct link_set *set)
{
    if (set == NULL || --set->references > 0)
        return;
    link_context_release(set->context);
    set->hooks->destroy(set);
}

void link_set_use_key(struct link_set *set, const struct tls_psk *key)
{
    if (tls_psk_equal(&set->key, key))
        return;
    set->key = *key;
    set->generation++;
    lose_all(set, has_old_key);
}

/* The other end of a returning link may have bytes yet to read, and gets no reset. */
void link_set_close(struct link_set *set)
{
    set->is_closed = true;
    timer_stop(&set->tick);
    LIST_EACH (node, &set->spares)
        link_close(link_at(node), true);
    LIST_EACH (node, &set->others)
        link_close(link_at(node), link_at(node)->state != LINK_RETURNING);
    log_flush_limit(set->loop->log, &set->errors);
}

void link_set_tell(const struct link_set *set, const char *news)
{
    if (!set->loop->log->options.quiet)
        log_notice(set->loop->log, "tunnel", "%s: %s", set->name.text, news);
}

/* The main loop outlasts every connection, and so the post can't fail. */
void link_set_post(struct link_set *set, const struct loop *loop, struct task *task)
{
    if (loop->mailbox == set->mailbox)
        task->run(task);
    else
        mailbox_post(set->mailbox, task);
}

#include "server/monitor.h"

#include "connection/listen_hosts.h"
#include "net/nc_messages.h"
#include "util/fd.h"

#define RETRY_AFTER (20 * MILLISECOND)

/* Each may hold a copy of all counters or connections. Others wait in the backlog. */
enum { SCRAPES_MAX = 8 };

static struct loop *loop_of(const struct monitor *monitor)
{
    return &monitor->site.job->worker->loop;
}

static void hold_back(struct monitor *monitor)
{
    listener_watch(&monitor->listener, loop_of(monitor), AE_NONE, NULL, NULL);
    timer_start(&monitor->retry, RETRY_AFTER);
}

static void on_readable(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct monitor *monitor = data;
    const struct accept_request request = {.listener = &monitor->listener,
                                           .options = &monitor->rule->options,
                                           .loop = loop_of(monitor)};
    const bool has_room = monitor->site.count < SCRAPES_MAX || scrape_evict_idler(&monitor->site);
    struct accepted client;

    if (has_room && monitor->rule->left.transport->accept(request, fd, &client))
        scrape_start(&monitor->site, client.stream);
    else if (!has_room || !fd_would_block(errno))
        hold_back(monitor);
}

static void resume(struct timer *timer)
{
    struct monitor *monitor = CONTAINER_OF(timer, struct monitor, retry);

    if (!listener_watch(&monitor->listener, loop_of(monitor), AE_READABLE, on_readable, monitor))
        hold_back(monitor);
}

void monitor_init(struct monitor *monitor, struct job *job, const struct service_table *table)
{
    *monitor = (struct monitor){0};
    scrape_site_init(&monitor->site, job, table);
    timer_init(&monitor->retry, &job->worker->loop.timers, resume);
}

static bool open_listener(struct monitor *monitor, struct fault *fault)
{
    struct rule *rule = monitor->rule;
    const struct address *address = &rule->left.address;
    struct lookup_limits limits = {.deadline = loop_of(monitor)->log->deadline};

    if (address->kind == ADDRESS_DESCRIPTOR && !fd_is_inherited(address->descriptor))
        return FAIL(fault, STATUS_REFUSED, "no descriptor %d was inherited", address->descriptor);
    if (!owner_find(&rule->options.net.owner, fault) ||
        !listen_hosts_find_private(rule, &limits, fault) ||
        !listener_open(&monitor->listener, rule->left.transport->listen,
                       (struct listener_request){.address = address,
                                                 .hosts = &rule->hosts,
                                                 .options = &rule->options.net},
                       fault))
        return false;
    return !address_is_datagram(&monitor->listener.address) ||
           FAIL(fault, STATUS_REFUSED, "%s is a datagram socket", address_name(address).text);
}

bool monitor_bind(struct monitor *monitor, struct service_shared *shared, struct fault *fault)
{
    const struct server_options *options = monitor->site.job->options;

    if (options->metrics == NULL)
        return true;
    monitor->rule = rule_new(0, NULL);
    if (monitor->rule == NULL)
        return FAIL_MEMORY(fault);
    monitor->rule->options.net.owner.name = options->user;
    monitor->rule->left.address = options->metrics_address;
    monitor->rule->left.transport = transport_of(&options->metrics_address);
    if (!open_listener(monitor, fault))
        return FAIL_IN(fault, "--metrics");
    budget_add(&shared->budget, -(long)(monitor->listener.count + SCRAPES_MAX));
    return true;
}

static void announce(const struct monitor *monitor)
{
    const struct listener *listener = &monitor->listener;
    struct log *log = loop_of(monitor)->log;
    const bool chose_port = monitor->rule->hosts.count > 0 && monitor->rule->left.address.port == 0;
    char buffers[2][LOG_LINE_MAX / 4];
    struct text place = text_on(buffers[0], sizeof buffers[0]);
    struct text fields = text_on(buffers[1], sizeof buffers[1]);

    nc_add_place(&place, listener, &listener->first);
    text_add(&fields, ",\"port\":%u", listener->address.port);
    log_add_field(&fields, "address", address_name(&listener->address).text);
    if (chose_port || !log->options.quiet)
        log_write(log, (struct log_entry){"metrics", LOG_PLAIN, fields.data}, "Metrics on %s",
                  place.data);
}

void monitor_start(struct monitor *monitor)
{
    if (monitor->rule == NULL)
        return;
    resume(&monitor->retry);
    announce(monitor);
}

void monitor_stop(struct monitor *monitor)
{
    scrape_end_all(&monitor->site);
    timer_stop(&monitor->retry);
    listener_watch(&monitor->listener, loop_of(monitor), AE_NONE, NULL, NULL);
    listener_close(&monitor->listener);
    rule_release(monitor->rule);
    monitor->rule = NULL;
}

void monitor_note_reload(struct monitor *monitor, bool has_failed)
{
    monitor->site.reload = (struct last_reload){has_failed, clock_read(CLOCK_REALTIME)};
}

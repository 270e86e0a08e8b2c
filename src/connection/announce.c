#include "connection/announce.h"

#include "net/nc_messages.h"

enum { LINE_SIZE = 1024 };

static void add_purpose(struct text *text, const struct rule *rule)
{
    enum { TARGETS_SHOWN = 2 };

    if (rule->mode == MODE_ECHO)
        text_add(text, "echo");
    else if (rule->mode == MODE_EXEC)
        text_add(text, "exec %.200s", rule->command[0]);
    for (size_t i = 0; i < size_min(rule->target_count, TARGETS_SHOWN); i++)
        text_add(text, "%s%s", i == 0 ? "relay to " : ", ",
                 address_name(&rule->targets[i].address).text);
    if (rule->target_count > TARGETS_SHOWN)
        text_add(text, " and %zu more", rule->target_count - TARGETS_SHOWN);
}

static void add_service(struct text *text, const struct rule *rule, const struct listener *listener)
{
    text_add(text, " (%s",
             rule->server_tls != NULL                  ? "TLS "
             : address_is_datagram(&listener->address) ? "datagram "
                                                       : "");
    add_purpose(text, rule);
    if (rule->secret != NULL)
        text_add(text, "; on loopback only, since %s: write %s:%u to publish it", rule->secret,
                 rule->server_tls != NULL             ? "tls://"
                 : address_is_datagram(&rule->listen) ? "udp://"
                                                      : "",
                 listener->address.port);
    text_add(text, ")");
}

void announce_listener(struct log *log, const struct rule *rule, const struct listener *listener)
{
    const bool serves = mode_serves(rule->mode);
    const bool chose_port = rule->hosts.count > 0 && rule->listen.port == 0;
    char line[LINE_SIZE];
    char members[LINE_SIZE];
    struct text text = text_on(line, sizeof line);
    struct text fields = text_on(members, sizeof members);

    nc_add_place(&text, listener, &listener->first);
    if (serves)
        add_service(&text, rule, listener);
    text_add(&fields, ",\"port\":%u", listener->address.port);
    log_add_field(&fields, "address", address_name(&listener->address).text);
    if (chose_port || log->options.verbose || (serves && !log->options.quiet))
        log_write(log, (struct log_entry){"listening", LOG_PLAIN, members}, "Listening on %s",
                  line);
}

void announce_pin(struct log *log, const struct rule *rule)
{
    const char *pin = rule->server_tls != NULL ? tls_self_signed_pin(rule->server_tls) : NULL;
    char members[LINE_SIZE];
    struct text fields = text_on(members, sizeof members);

    if (pin == NULL)
        return;
    log_add_field(&fields, "pin", pin);
    log_write(log, (struct log_entry){"pin", LOG_PLAIN, members},
              "Throwaway certificate; connect with --pin %s", pin);
}

void announce_client(struct log *log, const struct listener *listener, const union ip *peer)
{
    char line[LINE_SIZE];
    struct text text = text_on(line, sizeof line);

    if (!log->options.verbose)
        return;
    nc_add_place(&text, listener, peer);
    log_write(log, (struct log_entry){.event = "accepted"}, "Connection received on %s", line);
}

void announce_add_success(struct text *text, const struct rule *rule, const struct opening *opening)
{
    const bool is_direct = rule->options.proxy.kind == PROXY_NONE;

    nc_add_success(text, opening->route.dial.address, is_direct ? &opening->dial.peer : NULL,
                   rule->options.net.numeric);
}

void announce_connection(struct log *log, const struct rule *rule, const struct opening *opening)
{
    char line[LINE_SIZE];
    struct text text = text_on(line, sizeof line);

    if (!log->options.verbose)
        return;
    announce_add_success(&text, rule, opening);
    log_write(log, (struct log_entry){.event = "connected"}, "%s", line);
}

void announce_tls(struct log *log, struct stream *stream)
{
    char line[LINE_SIZE];
    struct text text = text_on(line, sizeof line);

    if (!log->options.verbose)
        return;
    tls_describe(stream, &text);
    log_write(log, (struct log_entry){.event = "tls"}, "%s", line);
}

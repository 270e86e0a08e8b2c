#include "connection/announce.h"

#include "net/nc_messages.h"

enum { LINE_SIZE = 1024 };

static void add_purpose(struct text *text, const struct rule *rule)
{
    enum { TARGETS_SHOWN = 2 };

    const struct endpoint *first = &rule->targets[0];

    text_add(text, "%s",
             first->command != NULL       ? "exec "
             : first->transport->reflects ? ""
                                          : "relay to ");
    for (size_t i = 0; i < size_min(rule->target_count, TARGETS_SHOWN); i++)
        text_add(text, "%s%s", i > 0 ? ", " : "", transport_name(&rule->targets[i], false).text);
    if (rule->target_count > TARGETS_SHOWN)
        text_add(text, " and %zu more", rule->target_count - TARGETS_SHOWN);
}

/* A bare port, as it is written to listen on every interface. */
static struct address_name published_name(struct address address)
{
    address.kind = ADDRESS_HOST;
    return address_name(&address);
}

static void add_service(struct text *text, const struct rule *rule, const struct listener *listener)
{
    text_add(text, " (%s",
             rule->left.tls != NULL                    ? "TLS "
             : address_is_datagram(&listener->address) ? "datagram "
                                                       : "");
    add_purpose(text, rule);
    if (rule->options.sni.count > 0)
        text_add(text, ", for %s", rule->options.sni.items[0]);
    if (rule->options.sni.count > 1)
        text_add(text, " and %zu more", rule->options.sni.count - 1);
    if (rule->privacy != NULL)
        text_add(text, "; on loopback only, since %s: write %s to publish it", rule->privacy,
                 published_name(listener->address).text);
    text_add(text, ")");
}

void announce_listener(struct log *log, const struct rule *rule, const struct listener *listener)
{
    const bool serves = rule->left.is_shared;
    const bool chose_port = rule->hosts.count > 0 && rule->left.address.port == 0;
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

void announce_notice(struct log *log, const struct rule_set *set)
{
    if (set->notice[0] != '\0' && !log->options.quiet)
        log_notice(log, "notice", "%s", set->notice);
}

void announce_pin(struct log *log, const struct rule *rule)
{
    const char *pin = rule->left.tls != NULL ? tls_self_signed_pin(rule->left.tls) : NULL;
    char members[LINE_SIZE];
    struct text fields = text_on(members, sizeof members);

    if (pin == NULL)
        return;
    log_add_field(&fields, "pin", pin);
    log_write(log, (struct log_entry){"pin", LOG_PLAIN, members},
              "Throwaway certificate; connect with --pin %s", pin);
}

void announce_client(struct log *log, const struct listener *listener, struct log_subject client)
{
    char line[LINE_SIZE];
    struct text text = text_on(line, sizeof line);

    if (!log->options.verbose)
        return;
    nc_add_place(&text, listener, &client.peer);
    log_about(log, &client, (struct log_entry){.event = "accepted"}, "Connection received on %s",
              line);
}

void announce_add_success(struct text *text, const struct opener *opener)
{
    const struct endpoint *endpoint = opener->handshake.endpoint;

    nc_add_success(text, &endpoint->address,
                   proxy_layer.applies(endpoint) ? NULL : &opener->dial.peer,
                   endpoint->options->net.numeric);
}

void announce_opened(const struct opener *opener, struct log_subject subject)
{
    const struct endpoint *endpoint = opener->handshake.endpoint;
    struct log *log = opener->handshake.loop->log;
    char line[LINE_SIZE];
    struct text text = text_on(line, sizeof line);

    if (log->options.verbose && endpoint->is_left && !endpoint->listens) {
        announce_add_success(&text, opener);
        log_about(log, &subject, (struct log_entry){.event = "connected"}, "%s", line);
    }
    if (log->options.verbose && endpoint->tls != NULL) {
        text = text_on(line, sizeof line);
        tls_describe(opener->handshake.stream, &text);
        log_about(log, &subject, (struct log_entry){.event = "tls"}, "%s", line);
    }
}

void announce_wait(struct log *log, const struct fault *fault)
{
    log_notice(log, "waiting", "waiting: %s", fault->text);
}

/* The options that depend on what a target's scheme asks. */
#include "check/exchange.h"
#include "check/protocol/schemes.h"
#include "cli/validate.h"

#define STARTTLS_URL "a URL of smtp, imap, pop3, ftp, postgres or mysql"

static bool validate_url(const struct address *target, const struct rule_options *options,
                         struct fault *fault)
{
    const struct check_protocol *protocol = exchange_protocol(target, options);

    if (options->starttls && target->protocol != PROTOCOL_TLS)
        return FAIL_USAGE(fault, "--starttls can't upgrade %s: it needs " STARTTLS_URL,
                          address_name(target).text);
    if (options->min_validity != UNSET && target->protocol != PROTOCOL_TLS)
        return FAIL_USAGE(fault,
                          "--min-validity: %s has no certificate; it needs a TLS address (tls://), "
                          "or " STARTTLS_URL,
                          address_name(target).text);
    if (tap_is_wanted(&options->tap) && protocol != NULL && protocol->sends_login &&
        url_has_login(&target->url))
        return FAIL_USAGE(fault, "a dump of the traffic would show the login in the URL of %s",
                          address_name(target).text);
    return true;
}

bool validate_urls(const struct rule *rule, struct fault *fault)
{
    const struct rule_options *options = &rule->options;
    bool upgrades = false;
    bool asks_http = false;

    for (size_t i = 0; i < rule->target_count; i++) {
        const struct address *target = &rule->targets[i].address;

        if (!validate_url(target, options, fault))
            return false;
        upgrades |= target->starttls != NULL;
        asks_http |= exchange_protocol(target, options) == &check_http;
    }
    if (options->starttls && !upgrades)
        return FAIL_USAGE(fault, "--starttls needs " STARTTLS_URL);
    if ((options->statuses != NULL || options->headers.count > 0) && !asks_http)
        return FAIL_USAGE(fault, "%s needs an http:// or https:// URL, and no --send or --closed",
                          options->statuses != NULL ? "--status" : "--header");
    return true;
}

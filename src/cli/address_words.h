/* Addresses as the command line gives them: in one word, or as host and port in several. */
#ifndef CLI_ADDRESS_WORDS_H
#define CLI_ADDRESS_WORDS_H

#include "cli/address_syntax.h"
#include "cli/scan.h"

struct words {
    char *const *items;
    size_t count;
};

static inline struct words words_skip(struct words words, size_t count)
{
    return (struct words){words.items + count, words.count - count};
}

/* Always false. */
bool words_refuse_surplus(const char *word, struct fault *fault);

struct address_syntax address_words_syntax(const struct settings *settings, enum address_role role);

/* Gives the rule its targets, from one word or more. */
bool address_words_targets(struct rule *rule, enum mode mode, struct words words,
                           struct address_syntax syntax, struct fault *fault);

/* The value of -x, if there is one. */
bool address_words_proxy(struct rule *rule, const struct settings *settings, struct fault *fault);

/* Where -l listens, from the words and -p. */
bool address_words_listener(struct address *address, const struct settings *settings,
                            struct words words, struct fault *fault);

/* The value of --metrics: an address to listen on, in one word. */
bool address_words_metrics(struct address *address, const char *word, struct fault *fault);

#endif

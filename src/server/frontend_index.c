#include "server/frontend_index.h"

#include <stdlib.h>

#include "connection/listen_hosts.h"
#include "connection/routes.h"
#include "util/digest.h"

static uint64_t digest_of_port(const struct address *address)
{
    return digest_add(DIGEST_START, &address->port, sizeof address->port);
}

static uint64_t digest_of_listener(const struct rule *rule)
{
    const struct address *address = &rule->left.address;
    const uint64_t digest = digest_of_port(address);

    if (rule->hosts.count == 0)
        return digest_add(digest, address->host, strlen(address->host)) +
               (uint64_t)address->descriptor;
    const struct bytes host = ip_raw(&rule->hosts.items[0]);
    return digest_add(digest, host.data, host.size);
}

static struct list *bucket(const struct frontend_index *index, enum frontend_key key,
                           uint64_t digest)
{
    return &index->buckets[digest % index->bucket_count * FRONTEND_KEYS + key];
}

static struct frontend_entry *entry_of(struct list *node, enum frontend_key key)
{
    return CONTAINER_OF(node - key, struct frontend_entry, nodes);
}

bool frontend_index_init(struct frontend_index *index, size_t count)
{
    *index = (struct frontend_index){.bucket_count = count | 1};
    index->entries = calloc(index->bucket_count, sizeof *index->entries);
    index->buckets = calloc(index->bucket_count, FRONTEND_KEYS * sizeof *index->buckets);
    if (index->entries == NULL || index->buckets == NULL)
        return false;
    for (size_t i = 0; i < index->bucket_count * FRONTEND_KEYS; i++)
        list_init(&index->buckets[i]);
    return true;
}

void frontend_index_destroy(struct frontend_index *index)
{
    free(index->entries);
    free(index->buckets);
    *index = (struct frontend_index){0};
}

void frontend_index_add(struct frontend_index *index, struct frontend *frontend)
{
    const struct rule *rule = frontend_rule(frontend);
    const uint64_t digests[FRONTEND_KEYS] = {
        [KEY_WORDS] = rule->digest,
        [KEY_LISTENER] = digest_of_listener(rule),
        [KEY_PORT] = digest_of_port(&frontend->acceptor.listener.address)};
    struct frontend_entry *entry = &index->entries[index->count++];

    entry->frontend = frontend;
    for (enum frontend_key key = 0; key < FRONTEND_KEYS; key++)
        list_append(bucket(index, key, digests[key]), &entry->nodes[key]);
}

struct frontend *frontend_index_take(struct frontend_entry *entry)
{
    struct frontend *frontend = entry->frontend;

    for (enum frontend_key key = 0; key < FRONTEND_KEYS; key++)
        list_remove(&entry->nodes[key]);
    entry->frontend = NULL;
    return frontend;
}

static void inherit_hosts(struct rule *rule, const struct frontend_entry *entry)
{
    if (rule->routes == NULL || rule->routes->are_all_unsure)
        listen_hosts_inherit(rule, frontend_rule(entry->frontend));
}

struct frontend *frontend_index_claim(struct frontend_index *index, struct rule *rule,
                                      enum frontend_key key)
{
    for (const struct frontend_entry *entry = NULL;
         rule->is_unsure && (entry = frontend_index_next_on_port(index, rule, entry)) != NULL;)
        inherit_hosts(rule, entry);
    struct list *head =
        bucket(index, key, key == KEY_WORDS ? rule->digest : digest_of_listener(rule));
    LIST_EACH (node, head) {
        struct frontend_entry *entry = entry_of(node, key);

        if (key == KEY_WORDS && frontend_rule(entry->frontend)->digest != rule->digest)
            continue;
        if (key == KEY_WORDS)
            inherit_hosts(rule, entry); /* one on port 0 is on no port of its own */
        if (frontend_suits(entry->frontend, rule))
            return frontend_index_take(entry);
    }
    return NULL;
}

struct frontend_entry *frontend_index_next_on_port(const struct frontend_index *index,
                                                   const struct rule *rule,
                                                   const struct frontend_entry *previous)
{
    const struct address *address = &rule->left.address;
    const struct list *head = bucket(index, KEY_PORT, digest_of_port(address));

    for (struct list *node = previous != NULL ? previous->nodes[KEY_PORT].next : head->next;
         rule->hosts.count > 0 && address->port != 0 && node != head; node = node->next) {
        struct frontend_entry *entry = entry_of(node, KEY_PORT);
        const struct address *held = &entry->frontend->acceptor.listener.address;

        if (frontend_rule(entry->frontend)->hosts.count > 0 && held->port == address->port &&
            address_is_datagram(held) == address_is_datagram(address))
            return entry;
    }
    return NULL;
}

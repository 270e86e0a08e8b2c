/* The cache of answers, with more names than any config file has. */
#include "net/name_cache.h"
#include "unit.h"

enum { MANY = 70000, KEPT = 65536 };

static struct name_key key_of(unsigned number, int family)
{
    char host[32];

    snprintf(host, sizeof host, "host-%05u.test", number);
    return name_key_make(host, family);
}

static struct ip_list answer_of(unsigned number)
{
    return (struct ip_list){1, {ip_make(AF_INET, &number, 0)}};
}

static void put(struct name_cache *cache, unsigned number, struct ip_list answer)
{
    const struct name_key key = key_of(number, AF_UNSPEC);

    name_cache_put(cache, &key, &answer);
}

static bool knows(struct name_cache *cache, unsigned number, int family)
{
    const struct name_key key = key_of(number, family);
    const struct ip_list expected = answer_of(number);
    struct ip_list answer;

    return name_cache_get(cache, &key, &answer) != NAME_UNKNOWN &&
           ip_equal(&answer.items[0], &expected.items[0]);
}

static void only_the_least_recently_used_names_give_way(void)
{
    struct name_cache cache;
    unsigned known = 0;

    name_cache_init(&cache);
    for (unsigned number = 0; number < MANY; number++) {
        put(&cache, number, answer_of(number));
        known += knows(&cache, 0, AF_UNSPEC);
    }
    CHECK(known == MANY);
    known = 0;
    for (unsigned number = MANY - KEPT + 1; number < MANY; number++)
        known += knows(&cache, number, AF_UNSPEC);
    CHECK(known == KEPT - 1);
    CHECK(!knows(&cache, MANY - KEPT, AF_UNSPEC));
    name_cache_destroy(&cache);
}

static void an_answer_is_for_one_family_and_an_empty_one_removes_it(void)
{
    struct name_cache cache;

    name_cache_init(&cache);
    put(&cache, 1, answer_of(1));
    CHECK(knows(&cache, 1, AF_UNSPEC) && !knows(&cache, 1, AF_INET6));
    put(&cache, 1, (struct ip_list){0});
    CHECK(!knows(&cache, 1, AF_UNSPEC));
    name_cache_destroy(&cache);
}

int main(void)
{
    RUN(only_the_least_recently_used_names_give_way);
    RUN(an_answer_is_for_one_family_and_an_empty_one_removes_it);
    return unit_status();
}

/* Two workers take their turns on one thread, so that the test chooses the order. */
#include <sys/socket.h>

#include "cli/cli.h"
#include "connection/census.h"
#include "connection/connection.h"
#include "connection/migration.h"
#include "transport/socket_stream.h"
#include "unit.h"
#include "util/fd.h"

enum { CLIENTS = 2, TURNS = 4 };

static struct worker workers[2];
static struct migration migrations[COUNT(workers)];

static void ignore_end(const struct connection *connection, const struct connection_result *result)
{
}

static void ignore_close(struct connection_owner *owner, const struct rule *rule)
{
}

static void note_done(void *is_done)
{
    *(bool *)is_done = true;
}

static void take_turns(void)
{
    for (size_t i = 0; i < TURNS * COUNT(workers); i++)
        loop_turn(&workers[i % COUNT(workers)].loop, AE_ALL_EVENTS | AE_DONT_WAIT);
}

static void load_echo(struct rule_set *set)
{
    static char *const words[] = {"aerelay", "-l", "unix:never-bound", "echo"};
    struct cli cli;
    struct fault fault;

    CHECK(cli_parse(&cli, COUNT(words), words, &fault) && cli_load(&cli, set, &fault));
    cli_destroy(&cli);
}

static void start_workers(struct log *log)
{
    struct fault fault;

    for (size_t i = 0; i < COUNT(workers); i++) {
        CHECK(worker_init(&workers[i], i, log, 0, &fault));
        migration_init(&migrations[i], &workers[i], 1);
    }
}

static void stop_workers(void)
{
    for (size_t i = 0; i < COUNT(workers); i++) {
        migration_close(&migrations[i]);
        connection_end_all(&workers[i]);
    }
    for (size_t i = 0; i < COUNT(workers); i++) {
        worker_destroy(&workers[i]);
        migration_destroy(&migrations[i]);
    }
}

static void add_client(struct rule *rule, struct connection_owner *owner)
{
    int fds[2];

    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    CHECK(fd_set_nonblocking(fds[0]));
    CHECK(connection_start(&workers[1], rule, owner,
                           (struct accepted){.stream = socket_stream_new(fds[0], false)}));
}

static size_t count_with_main_first(void)
{
    bool is_done = false;
    struct census *census = census_new(&workers[0], note_done, &is_done);
    size_t count = 0;

    census_ask(census, &workers[1]);
    take_turns();
    CHECK(is_done);
    while (census_next(census) != NULL)
        count++;
    census_free(census);
    return count;
}

static void connection_that_moves_to_a_worker_that_has_answered_is_counted_once(void)
{
    static const struct connection_hooks hooks = {.on_end = ignore_end, .on_close = ignore_close};
    static const atomic_bool gives_up = true;
    static struct log log;
    static struct counters counters;
    static struct connection_owner owner = {.hooks = &hooks,
                                            .stats = {.counters = &counters, .worker_count = 1}};
    struct rule_set set = {0};

    log_init(&log, "test", &gives_up);
    load_echo(&set);
    start_workers(&log);
    CHECK(stats_add_threads(&owner.stats, 1));
    for (int i = 0; i < CLIENTS; i++)
        add_client(set.rules[0], &owner);
    take_turns();
    /* Only connections with recent traffic move, however long this test has been held up. */
    LIST_EACH (node, &workers[1].connections)
        CONTAINER_OF(node, struct connection, node)->bridge.last_traffic = clock_now() + MINUTE;
    migration_request(&migrations[1], &migrations[0]);
    CHECK_EQ(count_with_main_first(), CLIENTS);
    CHECK_EQ(workers[0].load, 1);
    stop_workers();
    free(owner.stats.thread_counters);
    rule_set_clear(&set);
}

int main(void)
{
    RUN(connection_that_moves_to_a_worker_that_has_answered_is_counted_once);
    return unit_status();
}

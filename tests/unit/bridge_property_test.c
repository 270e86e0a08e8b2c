/* The pump and the bridge between simulated peers, on a simulated kernel and clock. A seed decides
 * everything, so a failure repeats: BRIDGE_SEEDS=N in the environment runs seeds 1 to N.
 *
 * fake_peer.h checks each write and half-close as it happens. This file checks how a bridge ends,
 * that it does, and that it leaves nothing behind. */
#include "fake_backend.h"
#include "fake_clock.h"
#include "fake_peer.h"
#include "faulty_memory.h"
#include "io/bridge.h"

enum {
    DEFAULT_SEEDS = 1000,
    BRIDGES_PER_LOOP = 4, /* so that each inherits the pool of the one before */
    MESSAGE_MAX = 600 * 1024,
    TURNS_MAX = 50000,
    SOCKET = STREAM_DUPLEX | STREAM_TCP_LINK | STREAM_DISCARDS,
};

#define IDLE_TIMEOUT (3 * SECOND)

enum shape { SHAPE_RELAY, SHAPE_ECHO, SHAPE_STDIO, SHAPE_COUNT };

enum mishap {
    MISHAP_NONE,
    MISHAP_RESET,
    MISHAP_TWO_RESETS,
    MISHAP_SHORTAGE, /* of memory, ours or the kernel's */
    MISHAP_FREEZE,   /* a peer does nothing any more */
    MISHAP_FINISH,   /* the owner calls bridge_finish, as it does at the end of stdin */
    MISHAP_STOP,     /* the owner calls bridge_stop */
};

static char noise[2 * MESSAGE_MAX];

/* The roles of bridge_start. In a relay the sink is the source, and in an echo all are one. */
static struct trial {
    struct peer peers[3];
    struct peer *client, *sink, *source;
    struct peer *victim;
    enum shape shape;
    enum mishap mishap;
    bool has_struck;
    bool had_shortage; /* in the kernel; one of ours only holds the bridge up */
    struct counters counters;
    struct bridge *bridge; /* NULL once it has ended */
    enum bridge_reason reason;
    struct bridge_policy policy;
} trial;

/* The receiver of what the victim sends. */
static struct peer *bystander(void)
{
    return trial.victim == trial.client ? trial.sink : trial.client;
}

/* Setting up. */

static size_t random_size(void)
{
    static const size_t bounds[] = {1, 4, 2000, 100 * 1024, MESSAGE_MAX};

    return below(bounds[below(COUNT(bounds))]);
}

static struct peer *make_peer(size_t index, unsigned abilities, size_t size, size_t window)
{
    struct peer *peer = &trial.peers[index];
    int ends[2];

    *peer = (struct peer){.stream = {.ops = &peer_ops, .abilities = abilities},
                          .window = window + below(window * (one_in(2) ? 2 : 16)),
                          .is_layered = abilities == SOCKET && one_in(3),
                          .message = noise + below(MESSAGE_MAX),
                          .size = size};
    peer->stream.splices = !peer->is_layered;
    CHECK(fd_pipe(ends) && ends[1] < FAKE_DESCRIPTORS);
    peer->reader = ends[0];
    peer->stream.fd = ends[1];
    return peer;
}

static void make_peers(void)
{
    const size_t up = random_size();
    const size_t down = one_in(2) ? up : random_size();
    const size_t window = 1 + (up + down) / 32;

    trial.client = make_peer(0, SOCKET, up, window);
    trial.sink = trial.client;
    trial.source = trial.client;
    if (trial.shape == SHAPE_RELAY) {
        trial.sink = make_peer(1, SOCKET, down, window);
        trial.source = trial.sink;
    } else if (trial.shape == SHAPE_STDIO) {
        trial.sink = make_peer(1, STREAM_SHOWS_READER_LEFT, 0, window);
        trial.source = make_peer(2, 0, down, window);
    }
    trial.client->origin = trial.source;
    trial.sink->origin = trial.client;
    trial.victim = one_in(2) ? trial.client : trial.sink;
}

/* Only one peer gets a manner, and only one with which a right bridge still comes to an end. */
static void choose_manner(void)
{
    struct peer *peer = trial.shape == SHAPE_RELAY && one_in(2) ? trial.sink : trial.client;
    struct peer *survivor = trial.victim == trial.client ? trial.source : trial.client;

    if (trial.shape == SHAPE_ECHO)
        return;
    if (trial.mishap == MISHAP_RESET && trial.victim->stream.abilities == SOCKET && one_in(3))
        survivor->manner = MANNER_NEVER_ENDS;
    else if (one_in(2) && !peer->is_layered)
        peer->manner = MANNER_WRITES_FIRST;
    else if (!one_in(3))
        peer->manner = one_in(2) ? MANNER_ANSWERS_EOF : MANNER_ENDS_LATE;
}

static void on_end(struct bridge *bridge, enum bridge_reason reason)
{
    CHECK(bridge == trial.bridge);
    free(bridge);
    trial.bridge = NULL;
    trial.reason = reason;
}

static usec review(struct bridge *bridge)
{
    if (trial.has_struck)
        bridge_finish(bridge);
    return 5 * MILLISECOND;
}

static void start_bridge(struct loop *loop)
{
    static const struct bridge_hooks staying = {.on_end = on_end};
    static const struct bridge_hooks leaving = {.review = review, .on_end = on_end};
    const bool idles = trial.mishap == MISHAP_FREEZE || (trial.mishap != MISHAP_RESET && one_in(3));
    const bool echoes = trial.shape == SHAPE_ECHO;

    trial.policy = (struct bridge_policy){.idle_timeout = idles ? IDLE_TIMEOUT : FOREVER,
                                          .reset_patience = FOREVER,
                                          .lets_peer_leave = trial.shape == SHAPE_STDIO};
    trial.bridge = malloc(sizeof *trial.bridge);
    CHECK(trial.bridge != NULL);
    bridge_init(trial.bridge, loop, trial.mishap == MISHAP_FINISH ? &leaving : &staying,
                &trial.policy, &trial.counters);
    bridge_start(trial.bridge, &trial.client->stream, echoes ? NULL : &trial.sink->stream,
                 echoes ? NULL : &trial.source->stream);
}

/* Running. */

static void cause_shortage(void)
{
    heap_state.successes = (int)below(3);
    heap_state.failures = 1 + (int)below(3);
    trial.had_shortage = one_in(2);
    if (trial.had_shortage)
        kernel.answer = AE_WATCH_FAILED;
}

static void strike(void)
{
    trial.has_struck = true;
    switch (trial.mishap) {
    case MISHAP_NONE:
        break;
    case MISHAP_RESET:
        peer_reset(trial.victim);
        break;
    case MISHAP_TWO_RESETS:
        peer_reset(trial.victim->is_reset ? bystander() : trial.victim);
        trial.has_struck = bystander()->is_reset;
        break;
    case MISHAP_SHORTAGE:
        cause_shortage();
        break;
    case MISHAP_FREEZE:
        trial.victim->is_frozen = true;
        break;
    case MISHAP_FINISH:
        if (one_in(8))
            cause_shortage();
        break;
    case MISHAP_STOP:
        bridge_stop(trial.bridge, BRIDGE_STOPPED);
        break;
    }
}

/* Returns false if every peer waits for the bridge. */
static bool move_peers(void)
{
    bool any_could = false;

    for (struct peer *peer = trial.peers; peer < trial.peers + COUNT(trial.peers); peer++) {
        if (peer->stream.ops == NULL)
            continue;
        any_could |= peer_act(peer);
        kernel.ready[peer->stream.fd] = peer_readiness(peer);
    }
    return any_could;
}

static void check_borrows_only_while_bytes_wait(const struct pump *pump)
{
    CHECK(pump->state == PUMP_WRITING || (pump->buffer == NULL && pump->pipe == NULL));
}

/* Time leaps only when nothing else can happen. */
static void take_turn(struct loop *loop)
{
    const bool peers_moved = move_peers();
    const bool is_busy = loop_turn(loop, AE_ALL_EVENTS) > 0 || peers_moved;

    if (!is_busy && kernel.sleep_ms < 0 && trial.has_struck)
        FAIL_TEST("the bridge sleeps for ever");
    clock_ms += is_busy || kernel.sleep_ms < 0 ? (int)below(2) : kernel.sleep_ms;
    if (trial.bridge != NULL) {
        check_borrows_only_while_bytes_wait(&trial.bridge->in);
        check_borrows_only_while_bytes_wait(&trial.bridge->out);
    }
}

static void run_to_the_end(struct loop *loop)
{
    const size_t odds = one_in(2) ? 6 : 40;

    for (int turns = 0; trial.bridge != NULL; turns++) {
        if (turns == TURNS_MAX)
            FAIL_TEST("the bridge never ends");
        if (!trial.has_struck && one_in(odds))
            strike();
        take_turn(loop);
    }
    heap_state.failures = 0;
    kernel.answer = AE_WATCH_DONE;
}

/* Judging. */

/* A socket that is closed may lose what is unacknowledged. */
static void check_delivered(struct peer *peer)
{
    const bool was_cut_short =
        trial.mishap == MISHAP_FINISH || (trial.shape == SHAPE_STDIO && trial.victim->is_reset);

    if (!was_cut_short)
        CHECK(peer->stream.is_shut);
    if (trial.shape == SHAPE_STDIO)
        CHECK_EQ(peer->written, peer->origin->taken);
    CHECK_EQ(peer->flushed, peer->written);
    CHECK_EQ(peer_unsent(&peer->stream), 0);
}

/* What a connection sent before its reset reaches the other side before ours does. */
static void check_draining(void)
{
    struct peer *survivor = bystander();

    if (survivor == trial.victim || trial.victim->stream.abilities != SOCKET)
        return;
    CHECK_EQ(survivor->flushed, trial.victim->arrived);
    CHECK_EQ(peer_unsent(&survivor->stream), 0);
}

static void check_outcome(void)
{
    switch (trial.reason) {
    case BRIDGE_DONE:
        check_delivered(trial.client);
        check_delivered(trial.sink);
        break;
    case BRIDGE_BROKEN:
        CHECK(trial.mishap == MISHAP_RESET || trial.mishap == MISHAP_TWO_RESETS ||
              trial.had_shortage);
        if (trial.mishap == MISHAP_RESET)
            check_draining();
        break;
    case BRIDGE_IDLE:
        CHECK_EQ(trial.mishap, MISHAP_FREEZE);
        break;
    case BRIDGE_STOPPED:
        CHECK_EQ(trial.mishap, MISHAP_STOP);
        break;
    }
    CHECK_EQ(counters_get(&trial.counters, COUNTER_BYTES_IN), trial.sink->written);
    CHECK_EQ(counters_get(&trial.counters, COUNTER_BYTES_OUT), trial.client->written);
}

static void close_peers(void)
{
    for (struct peer *peer = trial.peers; peer < trial.peers + COUNT(trial.peers); peer++) {
        if (peer->stream.ops == NULL)
            continue;
        CHECK_EQ(kernel.watched[peer->stream.fd], AE_NONE);
        kernel.ready[peer->stream.fd] = AE_NONE;
        fd_close(&peer->stream.fd);
        fd_close(&peer->reader);
    }
}

/* The pool's timer stops once it has let go of everything; any other would be the bridge's. */
static void check_nothing_is_left(struct loop *loop)
{
    for (int turns = 0; loop_turn(loop, AE_ALL_EVENTS) > 0 || kernel.sleep_ms >= 0; turns++) {
        CHECK(turns < 10);
        clock_ms += kernel.sleep_ms;
    }
    loop_destroy(loop);
    CHECK_EQ(loop->pool.pipe_count, 0);
    CHECK_EQ(heap_state.blocks, 0);
}

static void run_seed(enum mishap mishap, unsigned endings[])
{
    struct loop loop;
    struct fault fault;

    CHECK(loop_init(&loop, NULL, (unsigned)below(3), &fault));
    kernel.is_one_shot = one_in(4);
    for (int i = 0; i < BRIDGES_PER_LOOP; i++) {
        trial = (struct trial){.shape = (enum shape)below(SHAPE_COUNT), .mishap = mishap};
        if (mishap == MISHAP_FINISH)
            trial.shape = SHAPE_STDIO;
        make_peers();
        choose_manner();
        start_bridge(&loop);
        run_to_the_end(&loop);
        check_outcome();
        close_peers();
        endings[trial.reason]++;
    }
    check_nothing_is_left(&loop);
}

/* `typical` must come up often, or the mishap has tested nothing. */
static void run_seeds(enum mishap mishap, enum bridge_reason typical)
{
    const char *wanted = getenv("BRIDGE_SEEDS");
    const unsigned long seeds = wanted != NULL ? strtoul(wanted, NULL, 10) : DEFAULT_SEEDS;
    unsigned endings[BRIDGE_STOPPED + 1] = {0};

    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)below(256);
    for (unsigned seed = 1; seed <= seeds; seed++) {
        unit_state.seed = seed;
        dice = seed;
        run_seed(mishap, endings);
    }
    CHECK(endings[typical] >= seeds / 4);
}

static void undisturbed_bridge_delivers_everything(void)
{
    run_seeds(MISHAP_NONE, BRIDGE_DONE);
}

static void reset_is_passed_on_after_the_bytes_before_it(void)
{
    run_seeds(MISHAP_RESET, BRIDGE_BROKEN);
}

static void resets_on_both_sides_end_the_bridge(void)
{
    run_seeds(MISHAP_TWO_RESETS, BRIDGE_BROKEN);
}

static void shortage_of_memory_never_passes_for_a_clean_end(void)
{
    run_seeds(MISHAP_SHORTAGE, BRIDGE_BROKEN);
}

static void frozen_peer_meets_the_idle_timeout(void)
{
    run_seeds(MISHAP_FREEZE, BRIDGE_IDLE);
}

static void finishing_delivers_what_was_read(void)
{
    run_seeds(MISHAP_FINISH, BRIDGE_DONE);
}

static void stopping_leaves_nothing_behind(void)
{
    run_seeds(MISHAP_STOP, BRIDGE_STOPPED);
}

int main(void)
{
    RUN(undisturbed_bridge_delivers_everything);
    RUN(reset_is_passed_on_after_the_bytes_before_it);
    RUN(resets_on_both_sides_end_the_bridge);
    RUN(shortage_of_memory_never_passes_for_a_clean_end);
    RUN(frozen_peer_meets_the_idle_timeout);
    RUN(finishing_delivers_what_was_read);
    RUN(stopping_leaves_nothing_behind);
    return unit_status();
}

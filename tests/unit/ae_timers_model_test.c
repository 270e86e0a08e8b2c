/* The timers against a plain list, on a clock that is as coarse as a clock can be. */
#include "ae_fixture.h"
#include "fake_clock.h"

#define SLOTS 500
#define STEPS 6000
#define LONGEST_DELAY_MS 400

static struct model_timer {
    enum { FREE, LIVE, ENDED } state;
    int delay_ms;
    long long id;
    int64_t due_ms;
    long armed; /* how many timers were armed before it */
} model[SLOTS];

static uint64_t seed;
static long armed_so_far;
static long armed_before_pass;
static int fired_in_pass;

/* Arms the model, and returns the delay with which to arm the real timer. */
static int arm_randomly(struct model_timer *timer)
{
    timer->delay_ms = unit_random(&seed, 4) == 0 ? 0 : (int)unit_random(&seed, LONGEST_DELAY_MS);
    timer->due_ms = clock_ms + timer->delay_ms;
    timer->armed = armed_so_far++;
    return timer->delay_ms;
}

static bool is_due(const struct model_timer *timer)
{
    return timer->state == LIVE && timer->armed < armed_before_pass && timer->due_ms <= clock_ms;
}

/* The timers count each reading of a standing clock as a nanosecond, so one whose delay ends in
 * this very millisecond may still be a few of those away. */
static bool is_overdue(const struct model_timer *timer)
{
    return is_due(timer) && (timer->due_ms < clock_ms || timer->delay_ms == 0);
}

static void on_finalize(aeEventLoop *loop, void *data)
{
    struct model_timer *timer = data;
    CHECK_EQ(timer->state, ENDED);
    timer->state = FREE;
}

static aeTimeProc on_fire;

static void change_random_slot(void)
{
    struct model_timer *timer = &model[unit_random(&seed, SLOTS)];
    if (timer->state == FREE) {
        timer->id = start_timer(arm_randomly(timer), on_fire, timer, on_finalize);
        timer->state = LIVE;
    } else {
        CHECK_EQ(aeDeleteTimeEvent(the_loop, timer->id), timer->state == LIVE ? AE_OK : AE_ERR);
        timer->state = ENDED;
    }
}

static int on_fire(aeEventLoop *loop, long long id, void *data)
{
    struct model_timer *timer = data;
    CHECK_EQ(id, timer->id);
    CHECK(is_due(timer));
    for (int i = 0; i < SLOTS; i++)
        CHECK(!is_due(&model[i]) || model[i].due_ms >= timer->due_ms);
    fired_in_pass++;

    change_random_slot();
    if (unit_random(&seed, 2))
        return arm_randomly(timer);
    timer->state = ENDED;
    return AE_NOMORE;
}

static void run_pass(void)
{
    armed_before_pass = armed_so_far;
    fired_in_pass = 0;
    int handled = turn();
    CHECK_EQ(handled, fired_in_pass);
    for (int i = 0; i < SLOTS; i++)
        CHECK(!is_overdue(&model[i]) && model[i].state != ENDED);
}

static void random_timers_match_the_model(void)
{
    seed = 1;
    for (int step = 0; step < STEPS; step++) {
        for (uint32_t changes = unit_random(&seed, 8); changes > 0; changes--)
            change_random_slot();
        clock_ms += unit_random(&seed, 4);
        run_pass();
    }
    CHECK(armed_so_far > STEPS);

    for (int i = 0; i < SLOTS; i++)
        model[i].state = model[i].state == LIVE ? ENDED : FREE;
    delete_the_loop();
    for (int i = 0; i < SLOTS; i++)
        CHECK_EQ(model[i].state, FREE);
}

static void turn_without_timers_reads_no_clock(void)
{
    watch(ready_socket(), AE_READABLE, note_read, NULL);
    clock_reads = 0;
    CHECK_EQ(blocking_turn(), 1);
    CHECK_EQ(clock_reads, 0);
    start_timer(0, note_timer, NULL, NULL);
    CHECK(clock_reads > 0);
}

int main(void)
{
    RUN_WITH_LOOP(random_timers_match_the_model);
    RUN_WITH_LOOP(turn_without_timers_reads_no_clock);
    return unit_status();
}

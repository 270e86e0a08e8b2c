#include "connection/admission.h"

#include "util/clock.h"

enum { RESERVED_PART = 4 };

void budget_init(struct budget *budget, struct mailbox *mailbox)
{
    *budget = (struct budget){.mailbox = mailbox};
    pthread_mutex_init(&budget->lock, NULL);
}

void budget_destroy(struct budget *budget)
{
    mailbox_withdraw(budget->mailbox, &budget->vacancy);
    pthread_mutex_destroy(&budget->lock);
}

void budget_add(struct budget *budget, long descriptors)
{
    pthread_mutex_lock(&budget->lock);
    budget->total += descriptors;
    pthread_mutex_unlock(&budget->lock);
}

bool budget_has_spare(struct budget *budget, long descriptors)
{
    pthread_mutex_lock(&budget->lock);
    const long spare = budget->total - budget->held - budget->set_aside;
    pthread_mutex_unlock(&budget->lock);
    return spare >= descriptors;
}

static long unused_reserve(const struct admission *admission)
{
    return admission->reserve > admission->held ? admission->reserve - admission->held : 0;
}

void admission_reserve(struct admission *admission, size_t rules)
{
    struct budget *budget = admission->budget;

    pthread_mutex_lock(&budget->lock);
    budget->set_aside -= unused_reserve(admission);
    admission->reserve = rules > 0 ? budget->total / RESERVED_PART / (long)rules : 0;
    budget->set_aside += unused_reserve(admission);
    pthread_mutex_unlock(&budget->lock);
}

/* After a reload, older clients may still hold what has since been reserved. */
bool admission_has_room(const struct admission *admission, long descriptors)
{
    struct budget *budget = admission->budget;

    pthread_mutex_lock(&budget->lock);
    const long unheld = budget->total - budget->held;
    const long own = unused_reserve(admission);
    const long usable = own >= descriptors ? unheld : unheld - budget->set_aside + own;
    pthread_mutex_unlock(&budget->lock);
    return usable >= descriptors || admission->clients == 0;
}

void admission_share_count(struct admission *admission, long *count)
{
    pthread_mutex_lock(&admission->budget->lock);
    if (admission->shared_count != NULL)
        *admission->shared_count -= admission->served;
    admission->shared_count = count;
    if (count != NULL)
        *count += admission->served;
    pthread_mutex_unlock(&admission->budget->lock);
}

bool admission_is_at_limit(const struct admission *admission, int64_t limit)
{
    if (limit == UNSET)
        return false;
    pthread_mutex_lock(&admission->budget->lock);
    const long served =
        admission->shared_count != NULL ? *admission->shared_count : admission->served;
    pthread_mutex_unlock(&admission->budget->lock);
    return served >= limit;
}

static void hold(struct admission *admission, long descriptors, long served)
{
    struct budget *budget = admission->budget;

    pthread_mutex_lock(&budget->lock);
    budget->set_aside -= unused_reserve(admission);
    admission->held += descriptors;
    budget->held += descriptors;
    admission->served += served;
    if (admission->shared_count != NULL)
        *admission->shared_count += served;
    budget->set_aside += unused_reserve(admission);
    pthread_mutex_unlock(&budget->lock);
}

void admission_mark_waiting(struct admission *admission, long clients)
{
    hold(admission, 0, -clients);
}

void admission_enter(struct admission *admission, long descriptors)
{
    hold(admission, descriptors, 1);
    admission->clients++;
}

void admission_leave(struct admission *admission, long descriptors)
{
    struct budget *budget = admission->budget;

    hold(admission, -descriptors, -1);
    admission->clients--;
    if (budget->is_awaited)
        mailbox_post(budget->mailbox, &budget->vacancy);
}

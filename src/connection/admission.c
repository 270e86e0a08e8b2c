#include "connection/admission.h"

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

static void hold(struct admission *admission, long descriptors)
{
    struct budget *budget = admission->budget;

    pthread_mutex_lock(&budget->lock);
    budget->set_aside -= unused_reserve(admission);
    admission->held += descriptors;
    budget->held += descriptors;
    budget->set_aside += unused_reserve(admission);
    pthread_mutex_unlock(&budget->lock);
}

void admission_enter(struct admission *admission, long descriptors)
{
    hold(admission, descriptors);
    admission->clients++;
}

void admission_leave(struct admission *admission, long descriptors)
{
    struct budget *budget = admission->budget;

    hold(admission, -descriptors);
    admission->clients--;
    if (budget->is_awaited)
        mailbox_post(budget->mailbox, &budget->vacancy);
}

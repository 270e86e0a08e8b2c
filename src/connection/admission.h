/* How many clients may be served. The main thread admits them; any thread lets them go. */
#ifndef CONNECTION_ADMISSION_H
#define CONNECTION_ADMISSION_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "util/mailbox.h"

/* The descriptors that are left for the clients of all rules. */
struct budget {
    pthread_mutex_t lock; /* guards the plain counts here and in every admission */
    long total;
    long held;
    long set_aside;         /* the parts of all reserves that are not in use */
    atomic_bool is_awaited; /* while it is, `vacancy` is posted whenever a client has left */
    struct mailbox *mailbox;
    struct task vacancy;
};

/* The clients of one rule. It outlives reloads, and starts out zeroed but for its budget. */
struct admission {
    struct budget *budget;
    long held;
    long reserve;        /* descriptors that the clients of other rules can't take */
    long served;         /* the clients that count against --max-conns */
    long *shared_count;  /* of those, with the other ports of its range; or NULL */
    atomic_long clients; /* once it is 0, no other thread touches what belongs to the rule */
};

void budget_init(struct budget *budget, struct mailbox *mailbox);
void budget_destroy(struct budget *budget);

/* Changes the total, for descriptors that no client holds: those of listeners and threads. */
void budget_add(struct budget *budget, long descriptors);

/* Whether that many are neither held nor reserved. */
bool budget_has_spare(struct budget *budget, long descriptors);

/* Reserves an equal part of a quarter of the budget. With no rules, gives the reserve up. */
void admission_reserve(struct admission *admission, size_t rules);

/* One client is always worth a try, so that no rule starves. */
bool admission_has_room(const struct admission *admission, long descriptors);

/* From now on its served clients add to this count, which must outlast that, or with NULL to none.
 */
void admission_share_count(struct admission *admission, long *count);

/* Whether as many are served, here and on the other ports of its range, as a limit that is not
 * UNSET allows. */
bool admission_is_at_limit(const struct admission *admission, int64_t limit);

/* Marks that many of its clients as only waiting, or with a negative number no longer. */
void admission_mark_waiting(struct admission *admission, long clients);

void admission_enter(struct admission *admission, long descriptors);
void admission_leave(struct admission *admission, long descriptors);

#endif

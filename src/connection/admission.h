/* How many clients may be served. The main thread admits them; any thread lets them go. */
#ifndef CONNECTION_ADMISSION_H
#define CONNECTION_ADMISSION_H

#include <stdatomic.h>

#include "util/mailbox.h"

/* The descriptors that are left for the clients of all addresses. */
struct budget {
    atomic_long spare;
    atomic_bool is_awaited; /* while it is, `vacancy` is posted whenever a client has left */
    struct mailbox *mailbox;
    struct task vacancy;
};

/* The clients of one listening address. It outlives reloads. */
struct admission {
    struct budget *budget;
    atomic_long clients; /* once it is 0, no other thread touches what belongs to the address */
};

void admission_enter(struct admission *admission, long descriptors);
void admission_leave(struct admission *admission, long descriptors);

#endif

/* Where the time of one try went, and what it learnt besides its verdict. */
#ifndef CHECK_FIGURES_H
#define CHECK_FIGURES_H

#include "layer/dialogue.h"
#include "transport/opener.h"

enum phase { PHASE_LOOKUP, PHASE_CONNECT, PHASE_TLS, PHASE_REPLY, PHASE_COUNT };

struct figures {
    usec took[PHASE_COUNT]; /* UNSET for one that never began; one that failed counts until then */
    bool has_certificate;
    usec validity;                    /* what is left of it */
    char reply[DIALOGUE_REMARK_SIZE]; /* the words with which a service said that it is ready */
};

struct figures figures_none(void);

/* For an opener that is done, and still has its stream if it opened. */
struct figures figures_of_opening(const struct opener *opener);

/* Adds ` lookup_ms=0.012 ... days_left=29 reply="200 OK"`, for those that there are. */
void figures_add_text(struct text *text, const struct figures *figures);

/* Adds the same as JSON members, with null for those that there are not. */
void figures_add_json(struct text *text, const struct figures *figures);

static inline double usec_to_ms(usec duration)
{
    return 1000 * usec_to_seconds(duration);
}

#endif

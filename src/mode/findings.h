/* What a check has found out about its targets, and telling it in the order they were given. */
#ifndef MODE_FINDINGS_H
#define MODE_FINDINGS_H

#include "mode/probe.h"

/* About one target, which is a range of one port or more. */
struct finding {
    const struct address *address;
    size_t port_count;
    bool *ports_passed;
    char **lines;  /* with -v, about each port that is done and not yet printed */
    size_t passes; /* in this round */
    bool passed;
    bool is_final;
    usec took;
    struct fault fault; /* the latest failure; without text until there is one */
};

struct findings {
    struct log *log;
    const struct rule *rule;
    struct finding *items; /* one for each target */
    size_t printed;        /* targets, and ports of the next one */
    size_t printed_ports;
};

/* Destroy it even if this fails, which it does when memory is short. */
bool findings_init(struct findings *findings, const struct rule *rule, struct log *log);
void findings_destroy(struct findings *findings);

void findings_note(struct findings *findings, struct finding *finding, const struct probe *probe);

/* With -v: the lines that no earlier one holds up, and that no retry can change. */
void findings_print_ready(struct findings *findings);

/* On a terminal: what is still awaited, and why. */
void findings_show_status(const struct findings *findings, usec waited);

/* All that is left to say. False if stdout did not take the results. */
bool findings_conclude(struct findings *findings, bool passed, struct fault *fault);

#endif

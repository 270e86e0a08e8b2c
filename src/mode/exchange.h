/* Echo and relay for datagrams: all the clients of one listener, on the main thread. */
#ifndef MODE_EXCHANGE_H
#define MODE_EXCHANGE_H

#include "mode/ledger.h"
#include "mode/rule.h"

struct exchange;

/* Borrows the listener and the ledger. It needs a rule before the loop's next turn. NULL when
 * memory is short. */
struct exchange *exchange_new(struct worker *worker, const struct listener *listener,
                              struct ledger *ledger);

/* Borrows the rule, for new clients. Flows keep their targets. */
void exchange_set_rule(struct exchange *exchange, struct rule *rule);

/* Takes no new clients, and ends each flow at its first short pause after a reply. */
void exchange_drain(struct exchange *exchange);

/* Ends all flows. Accepts NULL. */
void exchange_free(struct exchange *exchange);

#endif

/* Large pipes count against a quota that all of a user's programs share, 64 of ours by default.
 * Past it, every new pipe of that user is tiny. So the whole process keeps to one budget. */
#ifndef IO_PIPE_BUDGET_H
#define IO_PIPE_BUDGET_H

#include <stdbool.h>

/* False if the budget is spent. Pipes that stay large for a connection's life get only a part of
 * it, so that some are left for those that the pool lends. */
bool pipe_budget_take(bool is_lasting);
void pipe_budget_return(void);

#endif

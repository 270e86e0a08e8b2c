#include "io/pipe_budget.h"

#include <stdatomic.h>

enum { LARGE_PIPES_MAX = 20, LASTING_PIPES_MAX = 12 };

static atomic_int taken;

bool pipe_budget_take(bool is_lasting)
{
    int count = taken;

    while (count < (is_lasting ? LASTING_PIPES_MAX : LARGE_PIPES_MAX)) {
        if (atomic_compare_exchange_weak(&taken, &count, count + 1))
            return true;
    }
    return false;
}

void pipe_budget_return(void)
{
    taken--;
}

#include "connection/admission.h"

void admission_enter(struct admission *admission, long descriptors)
{
    admission->budget->spare -= descriptors;
    admission->clients++;
}

void admission_leave(struct admission *admission, long descriptors)
{
    struct budget *budget = admission->budget;

    budget->spare += descriptors;
    admission->clients--;
    if (budget->is_awaited)
        mailbox_post(budget->mailbox, &budget->vacancy);
}

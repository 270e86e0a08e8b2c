#include "server/reload.h"

#include <errno.h>
#include <stdlib.h>

#include "connection/prepare.h"
#include "util/thread.h"

/* Until its task runs, it belongs to its thread, but for `owner`. */
struct reload_run {
    struct reload *owner; /* NULL once it is cancelled */
    struct task task;
    struct mailbox *mailbox;
    struct rule_loader loader;
    struct tls_shared shared_tls;
    struct rule_set set;
    bool is_ready;
    struct fault fault;
};

static void discard(struct reload_run *run)
{
    rule_set_clear(&run->set);
    tls_shared_destroy(&run->shared_tls);
    free(run);
}

static void on_loaded(struct task *task)
{
    struct reload_run *run = CONTAINER_OF(task, struct reload_run, task);
    struct reload *reload = run->owner;

    if (reload != NULL) {
        *reload->shared_tls = run->shared_tls;
        run->shared_tls = (struct tls_shared){0};
        reload->run = NULL;
        reload->done(reload, &run->set, run->is_ready ? NULL : &run->fault);
    }
    discard(run);
}

static void *load(void *data)
{
    struct reload_run *run = data;
    struct mailbox *mailbox = run->mailbox;

    tls_shared_refresh(&run->shared_tls);
    run->is_ready = run->loader.load(run->loader.data, &run->set, &run->fault) &&
                    prepare_rules(&run->set, &run->shared_tls, FOREVER, &run->fault) &&
                    prepare_claims(&run->set, &run->fault);
    if (!run->is_ready)
        rule_set_clear(&run->set);
    if (!mailbox_post(mailbox, &run->task))
        discard(run);
    mailbox_release(mailbox);
    return NULL;
}

static bool start_run(struct reload *reload)
{
    struct reload_run *run = malloc(sizeof *run);

    if (run == NULL)
        return false;
    *run = (struct reload_run){.owner = reload,
                               .mailbox = mailbox_retain(reload->mailbox),
                               .loader = reload->loader,
                               .shared_tls = *reload->shared_tls};
    task_init(&run->task, on_loaded);
    if (!thread_start(NULL, load, run)) {
        mailbox_release(run->mailbox);
        free(run);
        return false;
    }
    *reload->shared_tls = (struct tls_shared){0};
    reload->run = run;
    return true;
}

void reload_start(struct reload *reload)
{
    struct fault fault;

    if (start_run(reload))
        return;
    fault_record(&fault, STATUS_REFUSED, errno, "can't start a thread");
    reload->done(reload, NULL, &fault);
}

void reload_cancel(struct reload *reload)
{
    if (reload->run != NULL)
        reload->run->owner = NULL;
    reload->run = NULL;
}

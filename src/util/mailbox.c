#include "util/mailbox.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/fd.h"

struct mailbox {
    aeEventLoop *ae;
    atomic_uint references;
    int bell[2];
    pthread_mutex_t lock; /* guards the rest */
    struct list tasks;
    bool rung;
    bool closed;
};

void task_init(struct task *task, void (*run)(struct task *task))
{
    list_init(&task->node);
    task->run = run;
}

static struct task *take_task(struct mailbox *mailbox)
{
    struct task *task = NULL;

    pthread_mutex_lock(&mailbox->lock);
    if (!list_is_empty(&mailbox->tasks)) {
        task = CONTAINER_OF(mailbox->tasks.next, struct task, node);
        list_remove(&task->node);
    } else if (mailbox->rung) {
        char ring;

        mailbox->rung = read(mailbox->bell[0], &ring, 1) != 1;
    }
    pthread_mutex_unlock(&mailbox->lock);
    return task;
}

static bool run_task(struct mailbox *mailbox)
{
    struct task *task = take_task(mailbox);

    if (task == NULL)
        return false;
    task->run(task);
    return true;
}

/* The bell rings on until the list is empty, so a busy sender can't hold up the loop. */
static void on_bell(aeEventLoop *ae, int fd, void *data, int mask)
{
    enum { TASKS_PER_TURN = 64 };

    for (int i = 0; i < TASKS_PER_TURN && run_task(data); i++)
        continue;
}

struct mailbox *mailbox_open(aeEventLoop *ae)
{
    struct mailbox *mailbox = malloc(sizeof *mailbox);

    if (mailbox == NULL)
        return NULL;
    *mailbox = (struct mailbox){.ae = ae, .references = 1, .bell = {-1, -1}};
    pthread_mutex_init(&mailbox->lock, NULL);
    list_init(&mailbox->tasks);
    if (fd_nonblocking_pipe(mailbox->bell) &&
        aeCreateFileEvent(ae, mailbox->bell[0], AE_READABLE, on_bell, mailbox) == AE_OK)
        return mailbox;
    mailbox_release(mailbox);
    return NULL;
}

void mailbox_close(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    mailbox->closed = true;
    pthread_mutex_unlock(&mailbox->lock);
    while (run_task(mailbox))
        continue;
    aeDeleteFileEvent(mailbox->ae, mailbox->bell[0], AE_READABLE);
    mailbox_release(mailbox);
}

bool mailbox_post(struct mailbox *mailbox, struct task *task)
{
    pthread_mutex_lock(&mailbox->lock);
    const bool open = !mailbox->closed;
    if (open && list_is_empty(&task->node)) {
        list_append(&mailbox->tasks, &task->node);
        if (!mailbox->rung)
            mailbox->rung = write(mailbox->bell[1], "", 1) == 1;
    }
    pthread_mutex_unlock(&mailbox->lock);
    return open;
}

void mailbox_withdraw(struct mailbox *mailbox, struct task *task)
{
    pthread_mutex_lock(&mailbox->lock);
    list_remove(&task->node);
    pthread_mutex_unlock(&mailbox->lock);
}

struct mailbox *mailbox_retain(struct mailbox *mailbox)
{
    mailbox->references++;
    return mailbox;
}

void mailbox_release(struct mailbox *mailbox)
{
    if (--mailbox->references > 0)
        return;
    fd_close(&mailbox->bell[0]);
    fd_close(&mailbox->bell[1]);
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

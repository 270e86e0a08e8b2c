/* Lets any thread have a task run on the thread of one event loop. */
#ifndef UTIL_MAILBOX_H
#define UTIL_MAILBOX_H

#include <stdbool.h>

#include "ae/ae.h"
#include "util/list.h"

struct task {
    struct list node;
    /* May free the task. */
    void (*run)(struct task *task);
};

struct mailbox;

void task_init(struct task *task, void (*run)(struct task *task));

/* NULL with errno set on failure. */
struct mailbox *mailbox_open(aeEventLoop *ae);

/* Runs the tasks that still wait, refuses later ones, and releases the loop's reference. */
void mailbox_close(struct mailbox *mailbox);

/* Tasks run in the order posted; posting one that already waits changes nothing. False once the
 * mailbox is closed: the task will not run. */
bool mailbox_post(struct mailbox *mailbox, struct task *task);

/* On the loop's thread: the task will not run, if it was waiting. */
void mailbox_withdraw(struct mailbox *mailbox, struct task *task);

/* A thread that may outlive the loop holds a reference for as long as it may post. */
struct mailbox *mailbox_retain(struct mailbox *mailbox);
void mailbox_release(struct mailbox *mailbox);

#endif

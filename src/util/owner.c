#include "util/owner.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/number.h"

enum { ENTRY_SIZE = 64 * 1024, USER_NAME_SIZE = 256 };

static bool find_user(struct owner *owner, const char *name)
{
    char buffer[ENTRY_SIZE];
    struct passwd entry;
    struct passwd *found = NULL;

    owner->group = UNSET;
    getpwnam_r(name, &entry, buffer, sizeof buffer, &found);
    if (found == NULL && !number_parse(name, 10, UINT32_MAX - 1, &owner->user))
        return false;
    if (found == NULL)
        getpwuid_r((uid_t)owner->user, &entry, buffer, sizeof buffer, &found);
    if (found != NULL) {
        owner->user = found->pw_uid;
        owner->group = found->pw_gid;
    }
    return true;
}

static bool find_group(struct owner *owner, const char *name)
{
    char buffer[ENTRY_SIZE];
    struct group entry;
    struct group *found = NULL;

    getgrnam_r(name, &entry, buffer, sizeof buffer, &found);
    if (found != NULL)
        owner->group = found->gr_gid;
    return found != NULL || number_parse(name, 10, UINT32_MAX - 1, &owner->group);
}

bool owner_find(struct owner *owner, struct fault *fault)
{
    char user[USER_NAME_SIZE];

    if (owner->name == NULL)
        return true;
    const char *colon = strchr(owner->name, ':');
    snprintf(user, sizeof user, "%.*s", (int)strcspn(owner->name, ":"), owner->name);
    if (!find_user(owner, user))
        return FAIL_USAGE(fault, "there is no user '%s'", user);
    return colon == NULL || find_group(owner, colon + 1) ||
           FAIL_USAGE(fault, "there is no group '%.200s'", colon + 1);
}

bool owner_give_file(const struct owner *owner, const char *path)
{
    struct stat status;

    if (owner->name == NULL)
        return true;
    if (lstat(path, &status) != 0)
        return false;
    const bool keeps_group =
        owner->group == UNSET || (strchr(owner->name, ':') == NULL && status.st_gid != getegid());
    const uid_t user = (uid_t)owner->user;
    const gid_t group = keeps_group ? status.st_gid : (gid_t)owner->group;
    return (status.st_uid == user && status.st_gid == group) || lchown(path, user, group) == 0;
}

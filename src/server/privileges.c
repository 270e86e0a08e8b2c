#include "server/privileges.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

static const struct passwd *find_user(const char *user, struct fault *fault)
{
    const struct passwd *entry = getpwnam(user);
    char *end = NULL;
    const unsigned long number = strtoul(user, &end, 10);

    if (entry == NULL && end != user && *end == '\0' && number == (uid_t)number)
        entry = getpwuid((uid_t)number);
    if (entry == NULL)
        fault_record(fault, STATUS_USAGE, 0, "--user: there is no user '%s'", user);
    return entry;
}

bool privileges_check(const char *user, struct fault *fault)
{
    return user == NULL || find_user(user, fault) != NULL;
}

bool privileges_drop(const char *user, struct fault *fault)
{
    if (user == NULL)
        return true;
    const struct passwd *entry = find_user(user, fault);
    if (entry == NULL)
        return false;
    const uid_t uid = entry->pw_uid;
    const gid_t gid = entry->pw_gid;
    if (uid != 0 && getuid() == uid && geteuid() == uid)
        return true;
#ifdef __APPLE__
    const int base_group = (int)gid;
#else
    const gid_t base_group = gid;
#endif
    return (initgroups(entry->pw_name, base_group) == 0 && setgid(gid) == 0 && setuid(uid) == 0) ||
           FAIL_ERRNO(fault, STATUS_REFUSED, errno, "can't become the user %s", user);
}

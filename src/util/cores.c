#include "util/cores.h"

#include <unistd.h>

#include "util/text.h"

#ifdef __linux__
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* The file has "QUOTA PERIOD", with "max" for no quota. */
static size_t quota_of_container(void)
{
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    char line[64];
    char *rest = NULL;

    if (file == NULL)
        return SIZE_MAX;
    const size_t quota = fgets(line, sizeof line, file) != NULL ? strtoul(line, &rest, 10) : 0;
    const size_t period = quota > 0 ? strtoul(rest, NULL, 10) : 0;
    fclose(file);
    return period > 0 ? (quota + period - 1) / period : SIZE_MAX;
}
#endif

size_t cores_usable(void)
{
#ifdef __linux__
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        return size_min((size_t)CPU_COUNT(&cores), quota_of_container());
#endif
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

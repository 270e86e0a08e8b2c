/* The files of Unix sockets. A leading @ names an abstract socket, which has none. */
#ifndef NET_UNIX_PATH_H
#define NET_UNIX_PATH_H

#include <stdbool.h>

/* Replaces a socket's file that nobody holds, and no other file. False with errno set. */
bool unix_path_bind(int fd, const char *path);

/* Removes it only if it is such a file. False with errno set. */
bool unix_path_remove_dead(const char *path);

#endif

/* --raw: stdin's terminal is raw until the user types Ctrl-], which is stdin's EOF. */
#ifndef LAYER_RAW_H
#define LAYER_RAW_H

#include "io/stream.h"

/* False with errno set on failure. Closing the stream restores the terminal at the latest. */
bool raw_wrap(struct stream **stream);

#endif

/* A usage error quotes the word at fault, which may be a pasted connection string. */
#ifndef CLI_REDACT_H
#define CLI_REDACT_H

#include "util/fault.h"

/* Stars out what follows "password=" or "pwd=", and the password of "user:password@". Always false.
 */
bool redact_fault(struct fault *fault);

#endif

/* Opening the system's roots. OpenSSL's own functions would leave the descriptor to a command
 * that another thread starts meanwhile. */
#include "layer/tls/internal.h"

#include <fcntl.h>
#include <stdio.h>

#include "util/fd.h"

BIO *tls_open_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;

    if (file == NULL) {
        const int error = errno;

        fd_close(&fd);
        ERR_raise(ERR_LIB_SYS, error);
        return NULL;
    }
    BIO *bio = BIO_new_fp(file, BIO_CLOSE);
    if (bio == NULL)
        fclose(file);
    return bio;
}

bool tls_pem_has_ended(void)
{
    const unsigned long error = ERR_peek_last_error();

    if (ERR_GET_LIB(error) != ERR_LIB_PEM || ERR_GET_REASON(error) != PEM_R_NO_START_LINE)
        return false;
    ERR_clear_error();
    return true;
}

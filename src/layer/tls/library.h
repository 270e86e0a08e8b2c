/* OpenSSL is loaded on first use. Work without TLS then starts twice as fast, takes half a MiB
 * less, and runs where the library is not installed. A static OpenSSL is linked as usual.
 *
 * The files of this folder call OpenSSL by its own names. The Makefile turns each line of
 * library_functions.h into a macro that sends such a call through the table below. A function that
 * is not in that list is an undefined reference when linking. */
#ifndef LAYER_TLS_LIBRARY_H
#define LAYER_TLS_LIBRARY_H

#define OPENSSL_NO_DEPRECATED

#include <openssl/decoder.h>
#include <openssl/err.h>
#include <openssl/pkcs12.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "util/fault.h"

/* Must succeed before the first call to OpenSSL; a context shows that it has. Any thread may call
 * it. A failure names the missing library, and the next call tries again. */
bool tls_load_library(struct fault *fault);

#ifdef LIBSSL_NAME
struct tls_functions {
#define FUNCTION(name) __typeof__(name) *(name);
#include "layer/tls/library_functions.h"
#undef FUNCTION
};

extern struct tls_functions tls_functions;
#endif

#endif

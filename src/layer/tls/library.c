#include "layer/tls/library.h"

#include <pthread.h>

#ifdef LIBSSL_NAME

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#ifdef __ELF__
/* Tells packaging tools what the dynamic section doesn't: https://systemd.io/ELF_DLOPEN_METADATA */
#define DEPENDENCY(soname)                                                       \
    "{\"feature\":\"tls\",\"description\":\"TLS\",\"priority\":\"recommended\"," \
    "\"soname\":[\"" soname "\"]}"
#define DEPENDENCIES "[" DEPENDENCY(LIBSSL_NAME) "," DEPENDENCY(LIBCRYPTO_NAME) "]"
#define NOTE_OWNER "FDO"

enum { NOTE_TYPE_DLOPEN = 0x407c0c0a };

__attribute__((used, section(".note.dlopen"), aligned(4))) static const struct {
    uint32_t owner_size;
    uint32_t json_size;
    uint32_t type;
    char owner[sizeof NOTE_OWNER];
    char json[sizeof DEPENDENCIES];
} note = {sizeof NOTE_OWNER, sizeof DEPENDENCIES, NOTE_TYPE_DLOPEN, NOTE_OWNER, DEPENDENCIES};
#endif

struct tls_functions tls_functions;

/* In the table's order. Unlike an array of pointers, this needs no relocation at start-up. */
static const struct {
#define FUNCTION(name) char name##_text[sizeof #name];
#include "layer/tls/library_functions.h"
#undef FUNCTION
} names = {
#define FUNCTION(name) #name,
#include "layer/tls/library_functions.h"
#undef FUNCTION
};

static bool find_functions(void *library)
{
    const char *name = (const char *)&names;

    for (size_t offset = 0; offset < sizeof tls_functions; offset += sizeof(void *)) {
        void *address = dlsym(library, name);

        if (address == NULL)
            return false;
        memcpy((char *)&tls_functions + offset, &address, sizeof address);
        name += strlen(name) + 1;
    }
    return true;
}

/* The program's run path holds only for what it opens itself, and not for what libssl needs. So
 * libcrypto comes first. Neither is ever closed. */
static bool load(struct fault *fault)
{
    void *crypto = dlopen(LIBCRYPTO_NAME, RTLD_NOW);
    void *ssl = crypto != NULL ? dlopen(LIBSSL_NAME, RTLD_NOW) : NULL;

    return (ssl != NULL && find_functions(ssl)) ||
           FAIL(fault, STATUS_TLS, "TLS needs OpenSSL's %s: %s", LIBSSL_NAME, dlerror());
}

#else

static bool load(struct fault *fault)
{
    return true;
}

#endif

bool tls_load_library(struct fault *fault)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_loaded;

    pthread_mutex_lock(&lock);
    if (!is_loaded && load(fault)) {
        /* A reload's thread may still be at work when the process exits. TLS fetches its ciphers
         * from providers, so start-up need not fill the older table of them. */
        OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_ADD_ALL_CIPHERS, NULL);
        is_loaded = true;
    }
    const bool loaded = is_loaded;
    pthread_mutex_unlock(&lock);
    return loaded;
}

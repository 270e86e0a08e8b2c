/* The one table of options, from which parsing, validation and --help follow. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/mode.h"
#include "server/server.h"

/* Where the values go. */
struct settings {
    struct rule_options rule;
    struct server_options server;
    struct log_options log;
    /* These shape the rule's mode and addresses. */
    bool listen, check, udp, unix_paths, tls, ipv4, ipv6;
    const char *port;
    const char *source;
    const char *proxy;
    int64_t proxy_kind, balance, send_proxy; /* which of the option's choices */
    const char *config;
    bool help, version;
};

enum value_kind {
    VALUE_NONE,     /* bool */
    VALUE_WORD,     /* const char * */
    VALUE_TEXT,     /* struct bytes, with escapes */
    VALUE_DURATION, /* int64_t, as are all up to VALUE_CHOICE */
    VALUE_DEADLINE, /* a duration, or "forever" */
    VALUE_QUIT,     /* a duration, or any negative number for none */
    VALUE_VALIDITY, /* a duration that has a unit */
    VALUE_SIZE,
    VALUE_COUNT,
    VALUE_REPEAT, /* a count, or "forever" */
    VALUE_WORKERS,
    VALUE_MODE,
    VALUE_TOS,
    VALUE_CHOICE,  /* one of the words in the value's name, between bars */
    VALUE_NETWORK, /* struct network_list; it adds one */
    VALUE_CERT,    /* struct tls_own_files; each adds one */
    VALUE_KEY,
    VALUE_PIN,      /* struct tls_pin */
    VALUE_STATUSES, /* const char * */
    VALUE_NAME,     /* struct word_list; it adds a server name */
    VALUE_HEADER,   /* struct word_list; it adds one */
};

/* An option has an effect in the modes of its scope, given all that the scope says it needs. */
enum scope {
    IN_CONNECT = 1 << MODE_CONNECT,
    IN_LISTEN = 1 << MODE_LISTEN,
    IN_ECHO = 1 << MODE_ECHO,
    IN_RELAY = 1 << MODE_RELAY,
    IN_EXEC = 1 << MODE_EXEC,
    IN_CHECK = 1 << MODE_CHECK,
    IN_DIAL_RELAY = 1 << MODE_DIAL_RELAY,
    IN_DIAL_EXEC = 1 << MODE_DIAL_EXEC,
    IN_CONSOLE = IN_CONNECT | IN_LISTEN,
    IN_SERVING = IN_ECHO | IN_RELAY | IN_EXEC,
    IN_DIAL_OUT = IN_DIAL_RELAY | IN_DIAL_EXEC,
    IN_DIALLING = IN_CONNECT | IN_RELAY | IN_CHECK | IN_DIAL_OUT,
    IN_ALL = IN_CONSOLE | IN_SERVING | IN_CHECK | IN_DIAL_OUT,
    FOR_PROCESS = 1 << 8, /* it stands on the command line, never in a config file */
    NEEDS_TLS = 1 << 9,
    NEEDS_TLS_TARGET = 1 << 10,
    NEEDS_TLS_LISTENER = 1 << 11,
    NEEDS_STREAMS = 1 << 12,
    NEEDS_DATAGRAMS = 1 << 13,
    NEEDS_TCP = 1 << 14,
    NEEDS_CLIENTS = 1 << 15, /* that are told apart: all but datagram echo */
    NEEDS_SOCKET_FILE = 1 << 16,
    NEEDS_IP_LISTENER = 1 << 17,
    NEEDS_SERVICE = 1 << 18, /* it outlasts each connection */
    NEEDS_STREAM_TARGET = 1 << 19,
    NEEDS_STREAM_LISTENER = 1 << 20,
    NEEDS_KEY_USER = 1 << 21,
    NEEDS_DIAL = 1 << 22,
};

struct option_spec {
    const char *name; /* NULL for a heading in the help */
    char letter;      /* or 0 */
    const char *value_name;
    enum value_kind kind;
    size_t offset; /* in struct settings */
    int64_t min;   /* of a number */
    int64_t max;
    unsigned scope;
    const char *help;
};

enum { OPTION_SPECS_MAX = 128 };

/* Ends in an entry without help. */
extern const struct option_spec option_specs[];

/* "-w" or "--timeout". */
struct phrase option_label(const struct option_spec *spec, bool is_long);

/* May rewrite the word in place. */
bool option_store(const struct option_spec *spec, bool is_long, char *word,
                  struct settings *settings, struct fault *fault);

#endif

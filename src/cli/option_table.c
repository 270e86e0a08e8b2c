#include "cli/options.h"

#include <limits.h>

#include "cli/units.h"
#include "io/datagram.h"
#include "util/matcher.h"

#define AT(member) offsetof(struct settings, member)
#define HEADING(text)                               \
    {                                               \
        NULL, 0, NULL, VALUE_NONE, 0, 0, 0, 0, text \
    }
#define FLAG(member) NULL, VALUE_NONE, AT(member), 0, 0
#define WORD(name, member) name, VALUE_WORD, AT(member), 0, 0
#define CHOICE(choices, member) choices, VALUE_CHOICE, AT(member), 0, 0
#define PAUSE(member) "T", VALUE_DURATION, AT(member), 0, UNITS_DURATION_MAX
#define LIMIT(member) "T", VALUE_DEADLINE, AT(member), 1, FOREVER
#define BUFFER(member) "SIZE", VALUE_SIZE, AT(member), 1, INT_MAX
#define NUMBER(member) "N", VALUE_COUNT, AT(member), 1, INT_MAX

/* Linux takes no more. */
#define KEEPALIVE_MAX (32767 * SECOND)

/* As in nc, its own flags are allowed where they have no effect. */
// clang-format off
const struct option_spec option_specs[] = {
    HEADING("Modes and addresses"),
    {"listen", 'l', FLAG(listen), IN_ALL, "listen instead of connecting"},
    {"check", 'z', FLAG(check), IN_ALL, "check addresses; ask a URL's service if ready"},
    {"config", 0, WORD("FILE", config), IN_SERVING | FOR_PROCESS, "serve the rules in FILE, one a line"},
    {"udp", 'u', FLAG(udp), IN_ALL, "datagrams, for addresses without a scheme"},
    {"unix", 'U', FLAG(unix_paths), IN_ALL, "the address is a Unix socket's path"},
    {"tls", 0, FLAG(tls), IN_ALL | NEEDS_TLS, "TLS, for addresses without a scheme"},
    {"ipv4", '4', FLAG(ipv4), IN_ALL, "use only IPv4"},
    {"ipv6", '6', FLAG(ipv6), IN_ALL, "use only IPv6"},
    {"numeric", 'n', FLAG(rule.net.numeric), IN_ALL, "look no host name up"},
    {"port", 'p', WORD("PORT", port), IN_ALL, "the port to listen on or connect from"},
    {"source", 's', WORD("HOST", source), IN_ALL, "the address to listen on or connect from"},

    HEADING("Stdin and stdout"),
    {"half-close", 'N', FLAG(rule.half_close), IN_ALL, "pass the end of stdin on to the peer"},
    {"quit-after", 'q', "T", VALUE_QUIT, AT(rule.quit_after), UNSET, UNITS_DURATION_MAX, IN_ALL, "as -N, then quit after T of silence"},
    {"keep-open", 'k', FLAG(rule.keep_open), IN_ALL, "take the next client; without -l, dial again"},
    {"no-stdin", 'd', FLAG(rule.no_stdin), IN_ALL, "don't read stdin"},
    {"await-input", 0, FLAG(rule.await_input), IN_CONSOLE | NEEDS_STREAMS, "wait for stdin even after the peer's EOF"},
    {"crlf", 'C', FLAG(rule.crlf), IN_ALL, "send line ends as CR LF"},
    {"raw", 0, FLAG(rule.raw), IN_CONSOLE, "make the terminal raw, until Ctrl-]"},
    {"line-delay", 'i', PAUSE(rule.line_delay), IN_ALL, "pause for T between the lines sent"},
    {"lines", 0, FLAG(rule.lines), IN_CONSOLE | IN_RELAY | IN_DIAL_RELAY | NEEDS_DATAGRAMS, "one datagram for each line"},
    {"recv-limit", 'W', NUMBER(rule.receive_limit), IN_ALL, "quit after N reads or datagrams"},
    {"telnet", 't', FLAG(rule.telnet), IN_ALL, "refuse the peer's Telnet options"},
    {"pass-fd", 'F', FLAG(rule.passes_socket), IN_CONNECT, "pass the connected socket to stdout, and exit"},

    HEADING("Time"),
    {"timeout", 'w', PAUSE(rule.timeout), IN_ALL, "limit the connect, and end after T of silence"},
    {"connect-timeout", 0, LIMIT(rule.connect_timeout), IN_ALL, "limit lookup, connect and handshakes (30s)"},
    {"idle-timeout", 0, LIMIT(rule.idle_timeout), IN_CONSOLE | IN_SERVING | IN_DIAL_OUT | NEEDS_CLIENTS, "reset after T without traffic (UDP flows 60s)"},
    {"max-time", 0, LIMIT(server.max_time), IN_ALL | FOR_PROCESS, "limit the whole run"},
    {"keepalive", 0, "T", VALUE_DURATION, AT(rule.net.keepalive), 0, KEEPALIVE_MAX, IN_ALL | NEEDS_TCP, "TCP keepalive, 0 for none (30s)"},

    HEADING("Checks"),
    {"send", 0, "TEXT", VALUE_TEXT, AT(rule.send), 0, DATAGRAM_SIZE_MAX, IN_CONNECT | IN_CHECK, "send TEXT first; takes \\r \\n \\t \\\\ \\xHH"},
    {"expect", 0, "TEXT", VALUE_TEXT, AT(rule.expect), 1, MATCHER_PATTERN_MAX, IN_CONNECT | IN_CHECK, "pass, or exit, once TEXT has come"},
    {"wait", 0, LIMIT(rule.wait), IN_DIALLING, "retry a check or connect, for T or forever"},
    {"interval", 0, "T", VALUE_DURATION, AT(rule.interval), MILLISECOND, UNITS_DURATION_MAX, IN_DIALLING, "between tries (--wait 250ms, --repeat 1s)"},
    {"repeat", 0, "N|forever", VALUE_REPEAT, AT(rule.repeat), 1, FOREVER, IN_CHECK, "check N times; sum up loss and latency"},
    {"status", 0, "LIST", VALUE_STATUSES, AT(rule.statuses), 0, 0, IN_CHECK, "the HTTP statuses that pass (200-399)"},
    {"header", 0, "LINE", VALUE_HEADER, AT(rule.headers), 0, 0, IN_CHECK, "add 'Name: value' to the GET; repeatable"},
    {"any", 0, FLAG(rule.any), IN_CHECK, "one target is enough"},
    {"closed", 0, FLAG(rule.closed), IN_CHECK, "pass when nothing listens"},
    {"random", 'r', FLAG(rule.shuffles), IN_ALL, "try the ports of a range in random order"},
    {"hold", 0, PAUSE(rule.hold), IN_CHECK, "the peer must keep the connection for T"},
    {"min-validity", 0, "T", VALUE_VALIDITY, AT(rule.min_validity), 0, UNITS_DURATION_MAX, IN_CHECK, "fail if a certificate expires within T"},

    HEADING("TLS"),
    {"starttls", 0, FLAG(rule.starttls), IN_DIALLING, "upgrade an smtp, imap, pop3, ftp or SQL URL"},
    {"ca", 0, WORD("FILE", rule.tls.ca), IN_ALL | NEEDS_TLS_TARGET, "trust these and not the system's roots"},
    {"server-name", 0, WORD("NAME", rule.tls.server_name), IN_ALL | NEEDS_TLS_TARGET, "the name to send and to verify"},
    {"pin", 0, "sha256:HEX", VALUE_PIN, AT(rule.tls.pin), 0, 0, IN_ALL | NEEDS_TLS_TARGET, "accept only this certificate"},
    {"insecure", 0, FLAG(rule.tls.insecure), IN_ALL | NEEDS_TLS_TARGET, "accept any certificate"},
    {"client-cert", 0, WORD("FILE", rule.tls.client_cert), IN_ALL | NEEDS_TLS_TARGET, "our certificate, when connecting"},
    {"client-key", 0, WORD("FILE", rule.tls.client_key), IN_ALL | NEEDS_TLS_TARGET, "its key, if in another file"},
    {"alpn", 0, WORD("LIST", rule.tls.alpn), IN_ALL | NEEDS_TLS_TARGET, "protocols to offer, such as h2,http/1.1"},
    {"cert", 0, "FILE", VALUE_CERT, AT(rule.tls.own), 0, 0, IN_ALL | NEEDS_TLS_LISTENER, "our chain (a throwaway one); repeatable"},
    {"key", 0, "FILE", VALUE_KEY, AT(rule.tls.own), 0, 0, IN_ALL | NEEDS_TLS_LISTENER, "its key, if in another file"},
    {"client-ca", 0, WORD("FILE", rule.tls.client_ca), IN_ALL | NEEDS_TLS_LISTENER, "require client certificates from this CA"},
    {"psk", 0, WORD("FILE", rule.tls.psk), IN_ALL | NEEDS_KEY_USER, "a shared key, for tls:// or tunnel://"},
    {"tls-bare-eof", 0, FLAG(rule.tls.accepts_bare_eof), IN_ALL | NEEDS_TLS, "accept an end without close_notify"},

    HEADING("Proxies"),
    {"proxy", 'x', WORD("ADDRESS", proxy), IN_ALL | NEEDS_DIAL, "connect through this proxy"},
    {"proxy-type", 'X', CHOICE("4|5|connect", proxy_kind), IN_ALL, "SOCKS4, SOCKS5 (the default) or HTTP"},
    {"proxy-user", 'P', WORD("USER", rule.proxy.user), IN_ALL, "log in, with $AERELAY_PROXY_PASSWORD"},

    HEADING("Serving"),
    {"sni", 0, "NAME", VALUE_NAME, AT(rule.sni), 0, 0, IN_SERVING | NEEDS_STREAM_LISTENER, "serve TLS clients that ask for NAME; repeatable"},
    {"max-conns", 0, NUMBER(rule.max_conns), IN_SERVING | NEEDS_CLIENTS, "clients at once; the rest wait"},
    {"allow", 0, "CIDR", VALUE_NETWORK, AT(rule.access.allow), 0, 0, IN_LISTEN | IN_SERVING | NEEDS_IP_LISTENER, "serve only these clients; repeatable"},
    {"deny", 0, "CIDR", VALUE_NETWORK, AT(rule.access.deny), 0, 0, IN_LISTEN | IN_SERVING | NEEDS_IP_LISTENER, "never serve these; repeatable"},
    {"rate", 0, "SIZE", VALUE_SIZE, AT(rule.rate), 1, INT64_MAX, IN_CONSOLE | IN_SERVING | IN_DIAL_OUT, "bytes a second, each way of each connection"},
    {"pty", 0, FLAG(rule.on_pty), IN_EXEC | IN_DIAL_EXEC, "run the command on a terminal"},
    {"balance", 0, CHOICE("failover|round-robin", balance), IN_RELAY | IN_DIAL_RELAY, "how to use several targets (failover)"},
    {"send-proxy", 0, CHOICE("v1|v2", send_proxy), IN_RELAY | NEEDS_STREAM_TARGET, "send targets a PROXY header"},
    {"accept-proxy", 0, FLAG(rule.accept_proxy), IN_SERVING | NEEDS_STREAM_LISTENER, "require a PROXY header of clients"},

    HEADING("Sockets"),
    {"unix-mode", 0, "OCTAL", VALUE_MODE, AT(rule.net.unix_mode), 0, 0777, IN_LISTEN | IN_SERVING | NEEDS_SOCKET_FILE, "permissions of a listening socket's file"},
    {"unix-owner", 0, WORD("USER[:GROUP]", rule.net.owner.name), IN_LISTEN | IN_SERVING | NEEDS_SOCKET_FILE, "its owner (that of --user)"},
    {"broadcast", 'b', FLAG(rule.net.broadcast), IN_ALL, "allow sending to a broadcast address"},
    {"interface", 0, WORD("NAME", rule.net.interface), IN_ALL | NEEDS_DATAGRAMS, "where to join a group, or send to many"},
    {"recv-buffer", 'I', BUFFER(rule.net.receive_buffer), IN_ALL, "the kernel's receive buffer"},
    {"send-buffer", 'O', BUFFER(rule.net.send_buffer), IN_ALL, "the kernel's send buffer"},
    {"tos", 'T', "TOS", VALUE_TOS, AT(rule.net.tos), 0, UINT8_MAX, IN_ALL, "type of service, such as lowdelay or af11"},
    {"ttl", 'M', "N", VALUE_COUNT, AT(rule.net.ttl), 1, UINT8_MAX, IN_ALL, "the TTL or hop limit of packets sent"},
    {"min-ttl", 'm', "N", VALUE_COUNT, AT(rule.net.min_ttl), 0, UINT8_MAX, IN_ALL | NEEDS_TCP, "drop packets that come with a lower one"},
    {"socket-debug", 'D', FLAG(rule.net.debug), IN_ALL, "set SO_DEBUG"},

    HEADING("Output"),
    {"verbose", 'v', FLAG(log.verbose), IN_ALL | FOR_PROCESS, "tell of each connection"},
    {"quiet", 0, FLAG(log.quiet), IN_ALL | FOR_PROCESS, "no start-up line"},
    {"json", 0, FLAG(log.json), IN_ALL | FOR_PROCESS, "stats, events and results as JSON Lines"},
    {"timestamps", 0, FLAG(log.timestamps), IN_ALL | FOR_PROCESS, "start each line of text with the time"},
    {"stats", 0, "T", VALUE_DURATION, AT(server.stats), MILLISECOND, UNITS_DURATION_MAX, IN_ALL | FOR_PROCESS, "totals and rates every T, and at exit"},
    {"metrics", 0, WORD("ADDRESS", server.metrics), IN_SERVING | IN_DIAL_OUT | NEEDS_SERVICE | FOR_PROCESS, "serve /metrics and /connections over HTTP"},
    {"progress", 0, FLAG(rule.progress), IN_CONSOLE, "a bar with rate and time left"},
    {"hexdump", 0, FLAG(rule.tap.hexdump), IN_ALL, "show both directions on stderr, in hex"},
    {"textdump", 0, FLAG(rule.tap.textdump), IN_ALL, "show both directions on stderr, as text"},
    {"pcap", 0, WORD("FILE", server.pcap), IN_ALL | FOR_PROCESS, "capture the traffic, without TLS, for Wireshark"},

    HEADING("The whole process"),
    {"drain", 0, "T", VALUE_DEADLINE, AT(server.drain), 0, FOREVER, IN_SERVING | IN_DIAL_OUT | NEEDS_SERVICE | FOR_PROCESS, "on SIGTERM, let clients finish for T (5s)"},
    {"workers", 0, "N|auto", VALUE_WORKERS, AT(server.workers), 1, SERVER_WORKERS_MAX, IN_SERVING | FOR_PROCESS, "threads that serve clients (auto)"},
    {"busy-poll", 0, PAUSE(server.busy_poll), IN_CONSOLE | IN_SERVING | IN_DIAL_OUT | FOR_PROCESS, "spin for T before sleeping"},
    {"user", 0, WORD("NAME", server.user), IN_LISTEN | IN_SERVING | IN_DIAL_OUT | FOR_PROCESS, "become this user after binding"},
    {"dry-run", 0, FLAG(server.dry_run), IN_ALL | FOR_PROCESS, "validate options, config and certificates"},
    {"help", 'h', FLAG(help), IN_ALL | FOR_PROCESS, "print the help; with -v, all of it"},
    {"version", 0, FLAG(version), IN_ALL | FOR_PROCESS, "print the version, and what was built in"},
    HEADING(NULL),
};
// clang-format on

_Static_assert(COUNT(option_specs) <= OPTION_SPECS_MAX, "raise OPTION_SPECS_MAX");

#compdef aerelay

_aerelay_operand() {
  if (( ${words[(I)(-l*|-[^-]*l*|--listen)]} )); then
    _alternative 'modes:mode:(echo relay exec)' 'hosts:host:_hosts' 'sockets:socket:_files'
  elif (( CURRENT > 2 )); then
    _alternative 'modes:mode:(relay exec)' 'hosts:host:_hosts' 'sockets:socket:_files'
  else
    _alternative 'hosts:host:_hosts' 'sockets:socket:_files'
  fi
}

local -i end=${words[(i)--]}
if (( end < CURRENT )); then
  shift $end words
  (( CURRENT -= end ))
  _normal
  return
fi

_arguments -s \
  {-l,--listen}'[listen instead of connecting]' \
  {-z,--check}'[check addresses; ask a URL'\''s service if ready]' \
  --config='[serve the rules in FILE, one a line]:file:_files' \
  {-u,--udp}'[datagrams, for addresses without a scheme]' \
  {-U,--unix}'[the address is a Unix socket'\''s path]' \
  --tls'[TLS, for addresses without a scheme]' \
  {-4,--ipv4}'[use only IPv4]' \
  {-6,--ipv6}'[use only IPv6]' \
  {-n,--numeric}'[look no host name up]' \
  {-p+,--port=}'[the port to listen on or connect from]:port: ' \
  {-s+,--source=}'[the address to listen on or connect from]:host: ' \
  {-N,--half-close}'[pass the end of stdin on to the peer]' \
  {-q+,--quit-after=}'[as -N, then quit after T of silence]:duration: ' \
  {-k,--keep-open}'[take the next client; without -l, dial again]' \
  {-d,--no-stdin}'[don'\''t read stdin]' \
  --raw'[make the terminal raw, until Ctrl-\]]' \
  --pty'[run the command on a terminal]' \
  --await-input'[wait for stdin even after the peer'\''s EOF]' \
  {-C,--crlf}'[send line ends as CR LF]' \
  {-i+,--line-delay=}'[pause for T between the lines sent]:duration: ' \
  --lines'[one datagram for each line]' \
  {-W+,--recv-limit=}'[quit after N reads or datagrams]:number: ' \
  {-t,--telnet}'[refuse the peer'\''s Telnet options]' \
  {-F,--pass-fd}'[pass the connected socket to stdout, and exit]' \
  {-w+,--timeout=}'[limit the connect, and end after T of silence]:duration: ' \
  --connect-timeout='[limit lookup, connect and handshakes (30s)]:duration: ' \
  --idle-timeout='[reset after T without traffic (UDP flows 60s)]:duration: ' \
  --max-time='[limit the whole run]:duration: ' \
  --keepalive='[TCP keepalive, 0 for none (30s)]:duration: ' \
  --send='[send TEXT first]:text: ' \
  --expect='[pass, or exit, once TEXT has come]:text: ' \
  --wait='[retry a check or connect, for T or forever]:duration: ' \
  --interval='[between tries (--wait 250ms, --repeat 1s)]:duration: ' \
  --repeat='[check N times; sum up loss and latency]:number:(forever)' \
  --status='[the HTTP statuses that pass (200-399)]:statuses: ' \
  \*--header='[add a header to the GET]:header: ' \
  --any'[one target is enough]' \
  --closed'[pass when nothing listens]' \
  {-r,--random}'[try the ports of a range in random order]' \
  --hold='[the peer must keep the connection for T]:duration: ' \
  --min-validity='[fail if a certificate expires within T]:duration: ' \
  --starttls'[upgrade an smtp, imap, pop3, ftp or SQL URL]' \
  --ca='[trust these and not the system'\''s roots]:file:_files' \
  --server-name='[the name to send and to verify]:name: ' \
  --pin='[accept only this certificate]:pin: ' \
  --insecure'[accept any certificate]' \
  --client-cert='[our certificate, when connecting]:file:_files' \
  --client-key='[its key, if in another file]:file:_files' \
  --alpn='[protocols to offer, such as h2,http/1.1]:list: ' \
  \*--cert='[our chain (a throwaway one); repeatable]:file:_files' \
  \*--key='[its key, if in another file]:file:_files' \
  --psk='[a shared key, for a TLS address or a tunnel]:file:_files' \
  --client-ca='[require client certificates from this CA]:file:_files' \
  --tls-bare-eof'[accept an end without close_notify]' \
  {-x+,--proxy=}'[connect through this proxy]:address: ' \
  {-X+,--proxy-type=}'[SOCKS4, SOCKS5 (the default) or HTTP]:choice:(4 5 connect)' \
  {-P+,--proxy-user=}'[log in, with $AERELAY_PROXY_PASSWORD]:user: ' \
  \*--sni='[serve TLS clients that ask for NAME; repeatable]:name: ' \
  --max-conns='[clients at once; the rest wait]:number: ' \
  \*--allow='[serve only these clients; repeatable]:cidr: ' \
  \*--deny='[never serve these; repeatable]:cidr: ' \
  --rate='[bytes a second, each way of each connection]:size: ' \
  --balance='[how to use several targets (failover)]:choice:(failover round-robin)' \
  --send-proxy='[send targets a PROXY header]:choice:(v1 v2)' \
  --accept-proxy'[require a PROXY header of clients]' \
  --unix-mode='[permissions of a listening socket'\''s file]:octal: ' \
  --unix-owner='[owner of a listening socket'\''s file]:user:_users' \
  {-b,--broadcast}'[allow sending to a broadcast address]' \
  --interface='[where to join a group, or send to many]:interface:_net_interfaces' \
  {-I+,--recv-buffer=}'[the kernel'\''s receive buffer]:size: ' \
  {-O+,--send-buffer=}'[the kernel'\''s send buffer]:size: ' \
  {-T+,--tos=}'[type of service, such as lowdelay or af11]:tos: ' \
  {-M+,--ttl=}'[the TTL or hop limit of packets sent]:number: ' \
  {-m+,--min-ttl=}'[drop packets that come with a lower one]:number: ' \
  {-D,--socket-debug}'[set SO_DEBUG]' \
  {-v,--verbose}'[tell of each connection]' \
  --quiet'[no start-up line]' \
  --json'[stats, events and results as JSON Lines]' \
  --stats='[totals and rates every T, and at exit]:duration: ' \
  --progress'[a bar with rate and time left]' \
  --hexdump'[show both directions on stderr, in hex]' \
  --textdump'[show both directions on stderr, as text]' \
  --pcap='[capture the traffic, without TLS, for Wireshark]:file:_files' \
  --metrics='[serve /metrics and /connections over HTTP]:address: ' \
  --timestamps'[start each line of text with the time]' \
  --drain='[on SIGTERM, let clients finish for T (5s)]:duration: ' \
  --workers='[threads that serve clients (auto)]:number or auto: ' \
  --busy-poll='[spin for T before sleeping]:duration: ' \
  --user='[become this user after binding]:user:_users' \
  --dry-run'[validate options, config and certificates]' \
  {-h,--help}'[print the help; with -v, all of it]' \
  --version'[print the version, and what was built in]' \
  '*:address or mode:_aerelay_operand'

"""The harness of the end-to-end tests, which tests/run.py runs one to a process.

    case       Case, the base of every test: starts aerelay, servers and clients, and cleans up
    process    a child process with its captured output
    waiting    conditions to wait for, and background threads
    net        socket servers, handlers for them, and reading and writing helpers
    links      aerelay with its connections made and their far ends in the test's hands
    transports the same over TCP, TLS and Unix sockets alike, and how their streams end
    flow       filling, watching and pacing a stream
    isolation  aerelay under limits and in namespaces
    ports      free ports, and ports that never answer
    data       seeded payloads
    build      what the binary under test can do, and what the machine has
    procfs     a process's descriptors, memory and CPU time
    terminal   pseudo-terminals
    devices    ptys as serial lines, and programs on aerelay's ptys
    peers      nginx, Redis and HAProxy
    services   databases, brokers and mail servers
    scripts    fake services that follow a script
    openssh    sshd and ssh, as a made-up user
    certs      a certificate authority and its certificates
    tls        TLS clients and servers
    proxies    fake SOCKS and HTTP proxies
    checks     helpers for -z
    datagrams  datagram clients and servers
    serving    servers run from a config file
    network    network namespaces of the test's own, and links that go dead
    tunnels    hubs, agents and their frames
    resolver   a fake getaddrinfo
"""

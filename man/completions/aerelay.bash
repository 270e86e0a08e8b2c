# Completion of aerelay for bash.
# shellcheck shell=bash

_aerelay_options='--listen --check --config --udp --unix --tls --ipv4 --ipv6 --numeric --port
    --source --half-close --quit-after --keep-open --no-stdin --await-input --crlf --raw
    --line-delay --lines --recv-limit --telnet --pass-fd --timeout --connect-timeout --idle-timeout
    --max-time --keepalive --send --expect --wait --interval --repeat --status --header --any
    --closed --random --hold --min-validity --starttls --ca --server-name --pin --insecure
    --client-cert --client-key --alpn --cert --key --client-ca --psk --tls-bare-eof --proxy
    --proxy-type --proxy-user --sni --max-conns --allow --deny --rate --pty --balance --send-proxy
    --accept-proxy --unix-mode --unix-owner --broadcast --interface --recv-buffer --send-buffer
    --tos --ttl --min-ttl --socket-debug --verbose --quiet --json --timestamps --stats --metrics
    --progress --hexdump --textdump --pcap --drain --workers --busy-poll --user --dry-run --help
    --version'

_aerelay()
{
    local word=$2 previous=$3 before=" ${COMP_WORDS[*]:0:COMP_CWORD} " from
    if [[ $before == *" -- "* ]]; then
        [[ $previous == -- ]] && from=(-c) || from=(-f)
    else
        case $previous in
        --config | --pcap | --ca | --cert | --key | --client-ca | --client-cert | --client-key | \
            --psk)
            from=(-f)
            ;;
        --user | --unix-owner) from=(-u) ;;
        --repeat | --wait) from=(-W forever) ;;
        --workers) from=(-W auto) ;;
        --balance) from=(-W 'failover round-robin') ;;
        --send-proxy) from=(-W 'v1 v2') ;;
        -X | --proxy-type) from=(-W '4 5 connect') ;;
        -p | --port | -s | --source | -q | --quit-after | -i | --line-delay | -W | \
            --recv-limit | -w | --timeout | --connect-timeout | --idle-timeout | --max-time | \
            --status | --header | -M | --ttl | -m | --min-ttl | \
            --keepalive | --send | --expect | --interval | --hold | --min-validity | \
            --server-name | --pin | --alpn | -x | --proxy | -P | --proxy-user | --max-conns | \
            --allow | --deny | --rate | --unix-mode | -I | --recv-buffer | -O | --send-buffer | \
            -T | --tos | --stats | --metrics | --sni | --interface | --drain | --busy-poll)
            from=(-W '')
            ;;
        *)
            if [[ $word == -* ]]; then
                from=(-W "$_aerelay_options")
            elif [[ $word == [./]* ]]; then
                from=(-f)
            elif [[ $before =~ \ (-[[:alnum:]]*l[[:alnum:]]*|--listen)\  ]]; then
                from=(-W 'echo relay exec')
            elif ((COMP_CWORD > 1)); then
                from=(-A hostname -W 'relay exec')
            else
                from=(-A hostname)
            fi
            ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen "${from[@]}" -- "$word")
}

complete -o filenames -F _aerelay aerelay

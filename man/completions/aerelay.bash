# Completion of aerelay for bash.
# shellcheck shell=bash

_aerelay_options='--listen --check --config --udp --unix --tls --ipv4 --ipv6 --numeric --port --source
    --raw --pty
    --half-close --quit-after --keep-open --no-stdin --await-input --crlf --line-delay
    --lines --recv-limit --timeout --connect-timeout --idle-timeout --max-time
    --keepalive --send --expect --wait --interval --any --closed --hold --min-validity
    --repeat --status --header --starttls
    --telnet --pass-fd --random --ttl --min-ttl --socket-debug
    --ca --server-name --pin --insecure --client-cert --client-key --alpn --cert --key
    --client-ca --psk --tls-bare-eof --proxy --proxy-type --proxy-user --max-conns --allow
    --deny --rate --balance --send-proxy --accept-proxy --unix-mode --broadcast --interface
    --recv-buffer --send-buffer --tos --verbose --quiet --json --stats --progress
    --hexdump --textdump --pcap --timestamps --metrics
    --sni --unix-owner
    --drain --workers --busy-poll --user --dry-run --help --version'

_aerelay()
{
    local word=$2 previous=$3 before=" ${COMP_WORDS[*]:0:COMP_CWORD} " from
    if [[ $before == *" -- "* ]]; then
        [[ $previous == -- ]] && from=(-c) || from=(-f)
    else
        case $previous in
        --config | --pcap | --ca | --cert | --key | --client-ca | --client-cert | --client-key | --psk) from=(-f) ;;
        --user) from=(-u) ;;
        --balance) from=(-W 'failover round-robin') ;;
        --send-proxy) from=(-W 'v1 v2') ;;
        -X | --proxy-type) from=(-W '4 5 connect') ;;
        -p | --port | -s | --source | -q | --quit-after | -i | --line-delay | -W | \
            --recv-limit | -w | --timeout | --connect-timeout | --idle-timeout | --max-time | \
            --repeat | --status | --header | -M | --ttl | -m | --min-ttl | \
            --keepalive | --send | --expect | --wait | --interval | --hold | --min-validity | \
            --server-name | --pin | --alpn | -x | --proxy | -P | --proxy-user | --max-conns | \
            --allow | --deny | --rate | --unix-mode | -I | --recv-buffer | -O | --send-buffer | \
            -T | --tos | --stats | --metrics | --sni | --unix-owner | --drain | --workers | --busy-poll)
            from=(-W '')
            ;;
        *)
            if [[ $word == -* ]]; then
                from=(-W "$_aerelay_options")
            elif [[ $word == [./]* ]]; then
                from=(-f)
            elif [[ $before =~ \ (-[[:alnum:]]*l[[:alnum:]]*|--listen)\  ]]; then
                from=(-W 'echo relay exec')
            else
                from=(-A hostname)
            fi
            ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen "${from[@]}" -- "$word")
}

complete -o filenames -F _aerelay aerelay

#!/bin/sh
# Builds the libFuzzer targets with clang under BUILDDIR/build/fuzz, and runs each for SECONDS.
# Corpora grow there from run to run. A failing input is left there too; to repeat it, give its
# path to the target.
set -eu

if [ $# -lt 2 ] || ! [ "$2" -gt 0 ]; then
    echo "usage: $0 BUILDDIR SECONDS [NAME...]" >&2
    exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
seconds=$2
mkdir -p "$1/build/fuzz"
cd "$1/build/fuzz"
shift 2
if [ $# -eq 0 ]; then
    for source in "$here"/*_fuzz.c; do
        set -- "$@" "$(basename "$source" _fuzz.c)"
    done
fi

# The flags of a calling make are meant for another build.
unset CC CFLAGS CPPFLAGS LDFLAGS LIBS MAKEFLAGS
clang=${CLANG:-clang}
sanitizers=address,undefined
if ! [ -f Makefile ]; then
    "$here/../../configure" --quiet CC="$clang" \
        CFLAGS="-O1 -g -fsanitize=fuzzer-no-link,$sanitizers -fno-sanitize-recover=all"
fi
make -s -j2 build/libaerelay.a libae.a
libs=$(sed -n 's/^export LIBS = //p' Makefile)

# The long options come from their table, so that a new one is fuzzed too.
dictionary() {
    cat "$here/$1.dict"
    case $1 in
    command_line | config)
        sed -n 's/^ *{"\([a-z0-9-]*\)",.*/"--\1"/p' "$here/../../src/cli/option_table.c"
        ;;
    esac
}

failed=0
for name; do
    # shellcheck disable=SC2086 # $libs is a list of words
    "$clang" -std=c11 -O1 -g -pthread -fsanitize=fuzzer,$sanitizers -fno-sanitize-recover=all \
        -include config.h -I"$here/../../src" -o "$name" "$here/${name}_fuzz.c" \
        build/libaerelay.a libae.a $libs
    mkdir -p "$name.corpus"
    dictionary "$name" >"$name.dict"
    if "./$name" -max_total_time="$seconds" -timeout=10 -max_len=10000 -dict="$name.dict" \
        -artifact_prefix="$PWD/$name-" "$name.corpus" >"$name.log" 2>&1; then
        echo "ok $name: $(tail -n 1 "$name.log")"
    else
        tail -n 60 "$name.log"
        echo "FAIL $name"
        failed=1
    fi
done
exit $failed

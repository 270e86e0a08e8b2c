AC_INIT([aerelay], [0.2.0])
AC_PREREQ([2.71])
AC_CONFIG_SRCDIR([src/main.c])
AC_CONFIG_HEADERS([config.h])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_CHECK_TOOL([AR], [ar], [ar])

AC_ARG_WITH([backend],
  [AS_HELP_STRING([--with-backend=NAME], [evport, epoll, kqueue or select (default: the first found)])])
AC_ARG_WITH([openssl],
  [AS_HELP_STRING([--without-openssl], [build without TLS (default: with, if OpenSSL 3 is found)])])
AC_ARG_ENABLE([fast-paths],
  [AS_HELP_STRING([--disable-fast-paths], [use only portable system calls])])
AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [make compiler warnings in the source errors])])

dnl TRY_FLAG(VARIABLE, FLAG) appends FLAG if a program compiles and links with it, without a warning.
AC_DEFUN([TRY_FLAG], [
  AC_MSG_CHECKING([whether $CC takes $2])
  saved_CFLAGS=$CFLAGS
  CFLAGS="$CFLAGS $HARDEN_CFLAGS -Werror $2"
  AC_LINK_IFELSE([AC_LANG_SOURCE([[#include <string.h>
      int main(int argc, char **argv) { return strlen(argv[argc - 1]) == 0; }]])],
    [AC_MSG_RESULT([yes]); $1="$$1 $2"], [AC_MSG_RESULT([no])])
  CFLAGS=$saved_CFLAGS])

TRY_FLAG([HARDEN_CFLAGS], [-D_FORTIFY_SOURCE=2])
TRY_FLAG([HARDEN_CFLAGS], [-fstack-protector-strong])
TRY_FLAG([HARDEN_CFLAGS], [-fstack-clash-protection])
TRY_FLAG([HARDEN_CFLAGS], [-fcf-protection])
TRY_FLAG([HARDEN_CFLAGS], [-fPIE])
AS_CASE([" $LDFLAGS "], [*" -static "*], [], [TRY_FLAG([HARDEN_LDFLAGS], [-pie])])
TRY_FLAG([HARDEN_LDFLAGS], [[-Wl,-z,relro,-z,now]])
TRY_FLAG([HARDEN_LDFLAGS], [[-Wl,-z,noexecstack]])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])

AC_SEARCH_LIBS([socket], [socket])

AS_CASE([$with_backend], [""|evport|epoll|kqueue|select], [],
  [AC_MSG_ERROR([unknown back end $with_backend: choose evport, epoll, kqueue or select])])
for candidate in evport:port_create epoll:epoll_create1 kqueue:kqueue select:select; do
  name=`echo $candidate | cut -d: -f1`
  function=`echo $candidate | cut -d: -f2`
  AS_IF([test -z "$BACKEND" && test "${with_backend:-$name}" = $name],
    [AC_CHECK_FUNC([$function], [BACKEND=$name])])
done
AS_IF([test -z "$BACKEND"], [AC_MSG_ERROR([this system has no $with_backend])])

AC_CHECK_DECLS([environ], [], [], [[#include <unistd.h>]])

dnl FAST_PATH(MACRO, WHAT, INCLUDES, BODY) defines MACRO if BODY compiles and links.
AC_DEFUN([FAST_PATH], [
  AC_MSG_CHECKING([for $2])
  AC_LINK_IFELSE([AC_LANG_PROGRAM([$3], [$4])],
    [AC_MSG_RESULT([yes]); AC_DEFINE([$1], [1], [Use $2.]) FAST_PATHS="$FAST_PATHS $2"],
    [AC_MSG_RESULT([no])])])

AS_IF([test "$enable_fast_paths" != no], [
  FAST_PATH([HAVE_SPLICE], [splice], [[#include <fcntl.h>]],
    [[return splice(0, 0, 1, 0, F_SETPIPE_SZ, SPLICE_F_NONBLOCK);]])
  FAST_PATH([HAVE_MMSG], [mmsg], [[#include <sys/socket.h>]],
    [[struct mmsghdr m; return recvmmsg(0, &m, 1, 0, 0) + sendmmsg(0, &m, 1, 0);]])
  FAST_PATH([HAVE_UDP_SEGMENT], [udp-segment], [[#include <netinet/udp.h>]],
    [[return UDP_SEGMENT + UDP_GRO;]])
  FAST_PATH([HAVE_ATOMIC_CLOEXEC], [accept4], [[#include <sys/socket.h>
      #include <unistd.h>]], [[int p[2]; return accept4(0, 0, 0, SOCK_CLOEXEC) + pipe2(p, 0);]])
  FAST_PATH([HAVE_SPAWN_CLOSEFROM], [closefrom], [[#include <spawn.h>]],
    [[int (*add)(posix_spawn_file_actions_t *, int) = posix_spawn_file_actions_addclosefrom_np;
      posix_spawn_file_actions_t actions; return add(&actions, 3);]])
  FAST_PATH([HAVE_PROC_REOPEN], [proc-reopen], [], [[return !__linux__;]])
  FAST_PATH([HAVE_LOOPBACK_RENO], [loopback-reno], [[#include <netinet/tcp.h>]],
    [[return __linux__ + TCP_CONGESTION;]])])
AC_DEFINE_UNQUOTED([FAST_PATHS], ["${FAST_PATHS:- none}"], [The fast paths in use, each after a space.])

dnl LINKED_NAME(LIBRARY) prints the name by which the test program would load it, such as
dnl libssl.so.3, libssl.so.30 or /opt/lib/libssl.3.dylib; or nothing, if it was linked statically.
AC_DEFUN([LINKED_NAME], [[tr -c '[:print:]' '\n' <conftest$ac_exeext |
  grep -E '(^|/)$1(\.so[.0-9]*|[.0-9]*\.dylib)$' | sed 1q]])

TLS=no
AS_IF([test "$with_openssl" != no], [
  AC_MSG_CHECKING([for OpenSSL 3])
  saved_LIBS=$LIBS
  LIBS="-lssl -lcrypto $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <openssl/ssl.h>]],
      [[return !SSL_get0_peer_certificate(0) + !X509_new();]])],
    [TLS=yes
     libssl=`LINKED_NAME([libssl])`
     libcrypto=`LINKED_NAME([libcrypto])`],
    [LIBS=$saved_LIBS])
  AC_MSG_RESULT([$TLS])])
AS_IF([test -n "$libssl" && test -n "$libcrypto"], [
  LOADS_OPENSSL=yes
  LIBS=$saved_LIBS
  AC_SEARCH_LIBS([dlopen], [dl])
  AC_DEFINE_UNQUOTED([LIBSSL_NAME], ["$libssl"], [For dlopen, unless OpenSSL is static.])
  AC_DEFINE_UNQUOTED([LIBCRYPTO_NAME], ["$libcrypto"], [For dlopen, unless OpenSSL is static.])])
AS_IF([test "$with_openssl$TLS" = yesno], [AC_MSG_ERROR([OpenSSL 3 was not found])])

AC_SUBST([BACKEND])
AC_SUBST([TLS])
AC_SUBST([LOADS_OPENSSL])
AC_SUBST([WERROR])
AC_SUBST([HARDEN_CFLAGS])
AC_SUBST([HARDEN_LDFLAGS])
AC_CONFIG_FILES([Makefile libae.pc:src/ae/libae.pc.in])
AC_OUTPUT
AC_MSG_NOTICE([event loop: $BACKEND; TLS: $TLS; fast paths:${FAST_PATHS:- none}])

/* Linux takes any rate only through its own termios2, whose header can't be included together with
 * the C library's. Hence this file. */
#include "util/baud.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "util/list.h"

#if defined(__linux__) && __has_include(<asm/termbits.h>)
#include <asm/ioctls.h>
#include <asm/termbits.h>
#endif

#if !defined(BOTHER)
#include <termios.h>
#endif

/* The code for a rate that has a name, which is what stty and older programs can read; or 0. */
static speed_t code_of(uint32_t rate)
{
#if B9600 == 9600
    return rate;
#else
#define NAMED(rate)   \
    {                 \
        rate, B##rate \
    }
    // clang-format off
    static const struct {
        uint32_t rate;
        speed_t code;
    } named[] = {
        NAMED(50), NAMED(75), NAMED(110), NAMED(134), NAMED(150), NAMED(200), NAMED(300),
        NAMED(600), NAMED(1200), NAMED(1800), NAMED(2400), NAMED(4800), NAMED(9600), NAMED(19200),
        NAMED(38400), NAMED(57600), NAMED(115200), NAMED(230400), NAMED(460800), NAMED(921600),
#ifdef B4000000
        NAMED(500000), NAMED(576000), NAMED(1000000), NAMED(1152000), NAMED(1500000),
        NAMED(2000000), NAMED(2500000), NAMED(3000000), NAMED(3500000), NAMED(4000000),
#endif
    };
    // clang-format on

    for (size_t i = 0; i < COUNT(named); i++) {
        if (named[i].rate == rate)
            return named[i].code;
    }
    return 0;
#endif
}

#ifdef BOTHER

/* On PowerPC the plain structure has the rates. */
#ifndef TCGETS2
#define termios2 termios
#define TCGETS2 TCGETS
#define TCSETS2 TCSETS
#endif

/* A driver answers with the nearest rate that its clock gives, or else with one of its choice. Two
 * ends still understand each other when they differ by a few percent. */
static bool is_near(uint64_t actual, uint64_t wanted)
{
    return actual * 100 >= wanted * 97 && actual * 100 <= wanted * 103;
}

bool baud_set(int fd, uint32_t rate)
{
    const speed_t code = code_of(rate);
    struct termios2 modes;

    if (ioctl(fd, TCGETS2, &modes) != 0)
        return false;
    modes.c_cflag &= ~(tcflag_t)(CBAUD | CIBAUD);
    modes.c_cflag |= code != 0 ? code : BOTHER;
    modes.c_ispeed = modes.c_ospeed = rate;
    if (ioctl(fd, TCSETS2, &modes) != 0 || ioctl(fd, TCGETS2, &modes) != 0)
        return false;
    errno = EINVAL;
    return is_near(modes.c_ospeed, rate);
}

#else

bool baud_set(int fd, uint32_t rate)
{
    const speed_t code = code_of(rate);
    struct termios modes;

    errno = EINVAL;
    return code != 0 && tcgetattr(fd, &modes) == 0 && cfsetispeed(&modes, code) == 0 &&
           cfsetospeed(&modes, code) == 0 && tcsetattr(fd, TCSANOW, &modes) == 0 &&
           tcgetattr(fd, &modes) == 0 && cfgetospeed(&modes) == code;
}

#endif

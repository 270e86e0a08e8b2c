/* Who writes to stdin? That tells a slow producer from a stdin that was merely left open. */
#ifndef UTIL_FEEDER_H
#define UTIL_FEEDER_H

enum feeder {
    FEEDER_UNKNOWN,
    FEEDER_PROGRAM, /* it is some program's output, and will end */
    FEEDER_PERSON,  /* a terminal */
    FEEDER_NOBODY,  /* only the program that started us holds it, as sshd does */
};

/* May search all processes, so ask once. */
enum feeder feeder_of_stdin(void);

#endif

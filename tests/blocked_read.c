// A library to preload into a shell on Linux, so that SIGSTOP does not end its one-byte read of a
// terminal, as on macOS. A helper process makes that read, and the signal never reaches the helper.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// The shell's own children are to read as usual.
__attribute__((constructor)) static void spare_children(void) { unsetenv("LD_PRELOAD"); }

static ssize_t real_read(int file, void *buffer, size_t size) {
    return syscall(SYS_read, file, buffer, size);
}

_Noreturn static void pass_one_byte(int terminal, int to_shell) {
    sigset_t every;
    sigfillset(&every);
    sigprocmask(SIG_SETMASK, &every, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char byte;
    _exit(real_read(terminal, &byte, 1) != 1 || write(to_shell, &byte, 1) != 1);
}

ssize_t read(int file, void *buffer, size_t size) {
    int channel[2];
    if (size != 1 || !isatty(file) || pipe(channel) != 0) return real_read(file, buffer, size);

    // With no exit signal, the shell's job control does not notice the helper.
    pid_t helper = syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (helper == 0) pass_one_byte(file, channel[1]);
    close(channel[1]);

    ssize_t count = real_read(channel[0], buffer, 1);
    int cause = errno;
    kill(helper, SIGKILL);
    while (waitpid(helper, NULL, __WCLONE) == -1 && errno == EINTR) continue;
    close(channel[0]);
    errno = cause;
    return count;
}

#include "base/interrupt.h"

#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t exit_status;

static void leave(int number) {
    static const char message[] = "gnaw: interrupted\n";
    (void)number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(exit_status);
}

void gnaw_interrupt_exits(int status) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    exit_status = status;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = leave}, NULL);
    }
}

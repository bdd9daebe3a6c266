/* Interrupts, for work that leaves nothing to save or to clean up. */
#pragma once

/* From here on SIGINT, SIGTERM and SIGHUP end gnaw at once, with this exit status. */
void gnaw_interrupt_exits(int status);

/* Ctrl-C, and the other signals that ask the program to end. */
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include <stdbool.h>

/* From now on such a signal removes the unfinished files before it ends the process. */
void handle_interrupts(void);

/* While they are deferred, one is only noted. A later Ctrl-C still ends the process. */
void defer_interrupts(bool defers);
bool was_interrupted(void);

/* Ends the process by the noted signal, if there is one, so that a calling shell stops too. */
void end_if_interrupted(void);

#endif

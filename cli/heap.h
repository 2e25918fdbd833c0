/* How the command's process gets its memory. */
#ifndef CLI_HEAP_H
#define CLI_HEAP_H

/* Only makes allocation faster. Call it before the first. */
void cli_prepare_heap(void);

#endif

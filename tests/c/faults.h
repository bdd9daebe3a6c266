/* Faults in writing. Linking this replaces the C library's calls that change a disk, for SQLite too. */
#pragma once

typedef enum {
    FAULT_ONCE,      /* that call fails */
    FAULT_DISK_FULL, /* that call fails, and so do all after it */
    FAULT_KILL,      /* the process is killed in the middle of that call */
} Fault;

/* Counts calls from now on; the fault is in the one with this number, from 1. With 0 there is none. */
void faults_start(Fault fault, unsigned call);

/* Has `meddle` called after each call, until faults_stop. Its own calls are neither counted nor faulty. */
void faults_meddle(void (*meddle)(void));

/* Ends the faults, and gives the number of calls that were made. */
unsigned faults_stop(void);

/* A valid model can ask for years of arithmetic. To tell that from a hang, the linker puts a meter
 * before the reference implementations: past a bound on their work, there is no memory. */
#ifndef QM_TESTS_EFFORT_H
#define QM_TESTS_EFFORT_H

/* Starts the meter, or sets it back. */
void fuzz_renew_effort(void);

#endif

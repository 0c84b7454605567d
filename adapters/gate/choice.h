#ifndef CHOICE_H
#define CHOICE_H

#ifdef __cplusplus
extern "C" {
#endif

// The definition of `symbol` that this process should use: the one in the library `drop_in`, which
// lies beside the gate, or the host's own.
void *choose(const char *drop_in, const char *symbol);

#ifdef __cplusplus
}
#endif

#endif  // CHOICE_H

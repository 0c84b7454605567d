// Standing in for a function of glibc, unseen by `dlsym`.
//
// Open MPI and UCX find `mmap` and its relatives with `dlsym`, and patch their code to learn of
// every call. They must find glibc's. A name with only a version that is not the default is hidden
// from `dlsym`, while calls that were linked against that version still bind to it.
#ifndef HOOK_H
#define HOOK_H

#include <dlfcn.h>
#include <stddef.h>

// Before glibc 2.34 only some programs have these.
#pragma weak dladdr
#pragma weak dlsym

#define EXPORTED __attribute__((visibility("default")))

// The versions are glibc's first on x86-64, and on 64-bit ARM and little-endian POWER. Elsewhere
// nothing binds to the hook. exports.map has them too.
#if defined(__x86_64__) && defined(__LP64__)
#define STAND_IN(hook, name) __asm__(".symver " #hook ", " #name "@GLIBC_2.2.5")
#elif defined(__LP64__)
#define STAND_IN(hook, name) __asm__(".symver " #hook ", " #name "@GLIBC_2.17")
#else
#define STAND_IN(hook, name) struct hook
#endif

#define NEXT(name) (dlsym ? dlsym(RTLD_NEXT, name) : NULL)

// What a page of 8-byte table entries maps.
#define HUGE_PAGE ((size_t)getpagesize() / 8 * (size_t)getpagesize())

#endif  // HOOK_H

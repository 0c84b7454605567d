// The dynamic linker's tables in a loaded program or library.
//
// They are read directly. `dlsym` would need a handle, and `dlopen` of a library that is still
// being loaded runs its constructors out of turn.
#ifndef OBJECT_H
#define OBJECT_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef ElfW(Sym) symbol;

struct object {
  const char *path;  // Empty for the program.
  uintptr_t base;
  const ElfW(Phdr) * segments;
  size_t segment_count;
  const ElfW(Dyn) * dynamic;
  symbol *symbols;
  const char *names;
  const uint32_t *gnu_hash, *sysv_hash;
};

// Calls `test` on the loaded objects in order, from the index `*next`, and stops at the first that
// passes. `*next` is left just after that one. `test` must not call the dynamic linker.
bool object_find(size_t *next, bool (*test)(const struct object *, void *), void *context,
                 struct object *found);

bool object_holds(const struct object *object, uintptr_t address);

// The number of entries in `symbols`.
size_t object_symbol_count(const struct object *object);
bool symbol_is_exported_function(const symbol *entry);
// The function of this name that the object exports, or NULL.
symbol *object_function(const struct object *object, const char *name);
// Whether the object expects another to define this name.
bool object_imports(const struct object *object, const char *name);

// Calls `visit` with each word that the dynamic linker fills with the address of a function.
// Its `name` is NULL where the word was copied from another object.
void object_each_binding(const struct object *object,
                         void (*visit)(uintptr_t *word, const char *name, void *), void *context);

// Stores a word of the object, even in a read-only page. It fails if the system forbids that.
bool object_store(const struct object *object, uintptr_t *word, uintptr_t value);

#endif  // OBJECT_H

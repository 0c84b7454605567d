#include "redirect.h"

#include <stdlib.h>
#include <string.h>

#include "exports.h"

struct function {
  const char *name;
  symbol *in_host;
  uintptr_t original, replacement;
};

// The functions of one host. Those that were redirected stay in a list, newest first.
static struct table {
  const struct table *next;
  size_t count;
  struct function functions[];
} * tables;

static struct table *pair_functions(const struct object *host, const struct object *drop_in) {
  size_t most = object_symbol_count(drop_in);
  struct table *table = calloc(1, sizeof *table + most * sizeof *table->functions);
  for (size_t i = 0; table && i < most; i++) {
    const symbol *ours = &drop_in->symbols[i];
    const char *name = drop_in->names + ours->st_name;
    symbol *theirs = symbol_is_exported_function(ours) ? object_function(host, name) : NULL;
    if (!theirs) continue;
    table->functions[table->count++] = (struct function){
        name, theirs, host->base + theirs->st_value, drop_in->base + ours->st_value};
  }
  return table;
}

// One pass over all that must change. A trial stores the values that are there already.
struct pass {
  const struct table *table;
  const struct object *host, *user;
  bool is_trial, has_failed;
};

static void rebind(uintptr_t *word, const char *name, void *context) {
  struct pass *pass = context;
  // Most bindings lead to some other library, and a large program has very many.
  if (!object_holds(pass->host, *word)) return;
  for (size_t i = 0; i < pass->table->count; i++) {
    const struct function *function = &pass->table->functions[i];
    if (*word != function->original || (name && strcmp(name, function->name) != 0)) continue;
    uintptr_t value = pass->is_trial ? function->original : function->replacement;
    pass->has_failed |= !object_store(pass->user, word, value);
  }
}

static bool rebind_object(const struct object *user, void *context) {
  struct pass *pass = context;
  pass->user = user;
  object_each_binding(user, rebind, pass);
  return false;
}

static bool run_pass(const struct table *table, const struct object *host, bool is_trial) {
  struct pass pass = {.table = table, .host = host, .is_trial = is_trial};
  for (size_t i = 0; i < table->count; i++) {
    const struct function *function = &table->functions[i];
    uintptr_t address = is_trial ? function->original : function->replacement;
    // A symbol's value is an offset from its object's base, and may wrap around.
    pass.has_failed |=
        !object_store(host, (uintptr_t *)&function->in_host->st_value, address - host->base);
  }
  object_find(&(size_t){0}, rebind_object, &pass, NULL);
  return !pass.has_failed;
}

bool redirect(const struct object *host, const struct object *drop_in) {
  struct table *table = pair_functions(host, drop_in);
  if (!table || !run_pass(table, host, true)) {
    free(table);
    return false;
  }
  table->next = tables;
  __atomic_store_n(&tables, table, __ATOMIC_RELEASE);
  return run_pass(table, host, false);
}

void *mapmoor_run_original(const char *name) {
  const struct table *table = __atomic_load_n(&tables, __ATOMIC_ACQUIRE);
  for (; table; table = table->next) {
    for (size_t i = 0; i < table->count; i++) {
      if (strcmp(table->functions[i].name, name) == 0) return (void *)table->functions[i].original;
    }
  }
  return NULL;
}

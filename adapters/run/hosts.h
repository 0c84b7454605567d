// The hosts that `mapmoor run` knows, and whether each gets its drop-in.
#ifndef HOSTS_H
#define HOSTS_H

#include "object.h"

// Whether the object is a host's library. It has the form that `object_find` takes.
bool is_host(const struct object *object, void *unused);

// Switches a host's library over to its drop-in, or reports why not. `is_in_time` says that none of
// its code has run, so that nothing exists which only the host's own functions understand.
void serve_host(const struct object *library, bool is_in_time);

#endif  // HOSTS_H

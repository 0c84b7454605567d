// Putting a drop-in's functions in the place of a host's, after the host has been loaded.
#ifndef REDIRECT_H
#define REDIRECT_H

#include "object.h"

// Sends every use of a function that both export to the drop-in's: the uses that the dynamic linker
// has bound already, those that it binds later, and `dlsym`. It changes all of them or none.
bool redirect(const struct object *host, const struct object *drop_in);

#endif  // REDIRECT_H

// Stand-in for MPICH2's error reporting: prints the message, after the word "error".
#include <stdarg.h>

#include "mpidi_ch3_impl.h"

int MPIR_Err_create_code(int last, int fatal, const char *function, int line, int error_class,
                         const char *generic, const char *specific, ...) {
  va_list arguments;
  (void)last, (void)fatal, (void)function, (void)line;
  va_start(arguments, specific);
  printf("error ");
  vprintf(specific ? specific : generic, arguments);
  printf("\n");
  va_end(arguments);
  return error_class;
}

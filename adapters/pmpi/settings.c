#include "settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "../run/exports.h"

enum switch_value parse_switch(const char *text) {
  static const char *const words[][2] = {
      {"0", "1"}, {"false", "true"}, {"no", "yes"}, {"off", "on"}, {"disable", "enable"}};
  char word[9], more;
  int count = text ? sscanf(text, "%8s %c", word, &more) : 0;
  if (count < 1) return SWITCH_OFF;
  for (size_t i = 0; count == 1 && i < sizeof words / sizeof *words; i++) {
    if (strcasecmp(word, words[i][0]) == 0) return SWITCH_OFF;
    if (strcasecmp(word, words[i][1]) == 0) return SWITCH_ON;
  }
  return SWITCH_BAD;
}

static void print_quoted(FILE *line, const char *text) {
  fputc('"', line);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    fprintf(line, *at < ' ' || *at == 0x7f ? "\\x%02x" : strchr("\"\\", *at) ? "\\%c" : "%c", *at);
  }
  fputs("\": ", line);
}

void print_line(const char *path, const char *format, ...) {
  // In one write, so that ranks' lines do not mix.
  char text[2048] = "";
  FILE *line = fmemopen(text, sizeof text - 1, "w");
  if (!line) return;
  if (path) print_quoted(line, path);
  va_list rest;
  va_start(rest, format);
  vfprintf(line, format, rest);
  va_end(rest);
  fclose(line);
  fprintf(stderr, "mapmoor: mpi: %s\n", text);
}

void note_passing_through(const char *path, const char *why, const char *remedy) {
  LOG(path, "%s through: %s", path ? "passes" : "all calls pass", why);
  REPORT(PART_LAYER, why, remedy);
}

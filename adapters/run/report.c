#include "report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "exports.h"

// Unlike a function, it is looked up at the start, even in a program with no C library.
#pragma weak program_invocation_short_name

enum { TEXT_SIZE = 1024 };

// A list that only grows at its end, with no lock, which a fork could catch held.
static struct line {
  struct line *next;
  pid_t process;
  bool is_provisional;
  char part[32], text[TEXT_SIZE];
} * lines;

// `mapmoor run` has put both settings in this form.
static bool is_on(const char *setting) {
  const char *value = getenv(setting);
  return value && strcmp(value, "1") == 0;
}

bool report_is_wanted(void) { return is_on("MAPMOOR_REPORT"); }

static struct line *follow(struct line **link) { return __atomic_load_n(link, __ATOMIC_ACQUIRE); }

static bool is_same_part(const struct line *a, const struct line *b) {
  return a->process == b->process && strcmp(a->part, b->part) == 0;
}

static struct line make_line(const char *part, const char *fact, const char *remedy) {
  struct line line = {.process = getpid()};
  snprintf(line.part, sizeof line.part, "%s", part);
  if (remedy) {
    snprintf(line.text, sizeof line.text, "passed over: %s. Remedy: %s", fact, remedy);
  } else {
    snprintf(line.text, sizeof line.text, "active: %s", fact);
  }
  return line;
}

void mapmoor_run_report(const char *part, const char *fact, const char *remedy,
                        bool is_provisional) {
  struct line *added = report_is_wanted() ? malloc(sizeof *added) : NULL;
  if (!added) return;
  *added = make_line(part, fact, remedy);
  added->is_provisional = is_provisional;
  for (struct line **link = &lines, *line;; link = &line->next) {
    line = NULL;
    if (__atomic_compare_exchange_n(link, &line, added, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
      return;
    }
    if (is_same_part(line, added) && strcmp(line->text, added->text) == 0) break;
  }
  free(added);
}

// In one write, so that the lines of processes do not mix.
static void print(const struct line *line) {
  char text[TEXT_SIZE + 128];
  snprintf(text, sizeof text, "mapmoor: %.64s[%d]: %s: %s", program_invocation_short_name,
           (int)line->process, line->part, line->text);
  size_t length = 0;
  // Names may hold a terminal's control codes, in ASCII or beyond it.
  for (; text[length]; length++) {
    if ((unsigned char)text[length] < ' ' || (unsigned char)text[length] > '~') text[length] = '?';
  }
  text[length++] = '\n';
  while (write(STDERR_FILENO, text, length) < 0 && errno == EINTR) continue;
}

static bool is_superseded(const struct line *line) {
  bool is_later = false;
  for (struct line *other = follow(&lines); other; other = follow(&other->next)) {
    if (is_same_part(line, other) && (is_later || !other->is_provisional)) return true;
    is_later |= other == line;
  }
  return false;
}

void report_print(void) {
  for (struct line *line = follow(&lines); line; line = follow(&line->next)) {
    if (line->process == getpid() && !(line->is_provisional && is_superseded(line))) print(line);
  }
}

void pass_over(const char *part, const char *remedy, const char *why, ...) {
  char fact[TEXT_SIZE / 2];
  va_list rest;
  va_start(rest, why);
  vsnprintf(fact, sizeof fact, why, rest);
  va_end(rest);
  mapmoor_run_report(part, fact, remedy, false);
  if (!is_on("MAPMOOR_LOG")) return;
  struct line line = make_line(part, fact, remedy);
  print(&line);
}

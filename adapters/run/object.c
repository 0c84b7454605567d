#include "object.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// notice.c tests it for NULL, which works only if every reference is weak.
#pragma weak dl_iterate_phdr

#if UINTPTR_MAX > UINT32_MAX
#define SYMBOL_INDEX ELF64_R_SYM
#else
#define SYMBOL_INDEX ELF32_R_SYM
#endif

static const ElfW(Phdr) *
    segment_at(const struct object *object, unsigned type, uintptr_t address) {
  for (size_t i = 0; i < object->segment_count; i++) {
    const ElfW(Phdr) *segment = &object->segments[i];
    uintptr_t offset = address - (object->base + segment->p_vaddr);
    if (segment->p_type == type && offset < segment->p_memsz) return segment;
  }
  return NULL;
}

bool object_holds(const struct object *object, uintptr_t address) {
  return segment_at(object, PT_LOAD, address);
}

static uintptr_t dynamic_value(const struct object *object, long tag) {
  for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// Some dynamic linkers turn these offsets into addresses, and some leave them.
static void *dynamic_table(const struct object *object, long tag) {
  uintptr_t value = dynamic_value(object, tag);
  return (void *)(!value || object_holds(object, value) ? value : object->base + value);
}

static struct object describe(const struct dl_phdr_info *loaded) {
  struct object object = {.path = loaded->dlpi_name,
                          .base = loaded->dlpi_addr,
                          .segments = loaded->dlpi_phdr,
                          .segment_count = loaded->dlpi_phnum};
  for (size_t i = 0; i < object.segment_count; i++) {
    if (object.segments[i].p_type != PT_DYNAMIC) continue;
    object.dynamic = (const void *)(object.base + object.segments[i].p_vaddr);
  }
  object.symbols = dynamic_table(&object, DT_SYMTAB);
  object.names = dynamic_table(&object, DT_STRTAB);
  object.gnu_hash = dynamic_table(&object, DT_GNU_HASH);
  object.sysv_hash = dynamic_table(&object, DT_HASH);
  return object;
}

struct search {
  size_t first, passed;
  bool (*test)(const struct object *, void *);
  void *context;
  struct object object;
};

static int try_object(struct dl_phdr_info *loaded, size_t size, void *context) {
  (void)size;
  struct search *search = context;
  if (search->passed++ < search->first) return 0;
  search->object = describe(loaded);
  return search->test(&search->object, search->context);
}

bool object_find(size_t *next, bool (*test)(const struct object *, void *), void *context,
                 struct object *found) {
  struct search search = {.first = *next, .test = test, .context = context};
  bool is_found = dl_iterate_phdr(try_object, &search);
  *next = search.passed;
  if (is_found && found) *found = search.object;
  return is_found;
}

// Symbols from `first` on are sorted by bucket. Each has its hash in `chain`, where the low bit
// marks the last of a bucket.
struct gnu_table {
  uint32_t bucket_count, first;
  const uint32_t *buckets, *chain;
};

static struct gnu_table gnu_table(const uint32_t *header) {
  const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)(header + 4) + header[2]);
  return (struct gnu_table){header[0], header[1], buckets, buckets + header[0]};
}

size_t object_symbol_count(const struct object *object) {
  if (!object->gnu_hash) return object->sysv_hash ? object->sysv_hash[1] : 0;
  struct gnu_table table = gnu_table(object->gnu_hash);
  uint32_t last = 0;
  for (uint32_t i = 0; i < table.bucket_count; i++) {
    if (table.buckets[i] > last) last = table.buckets[i];
  }
  if (!last) return table.first;
  while (!(table.chain[last - table.first] & 1)) last++;
  return last + 1;
}

static bool has_name(const struct object *object, size_t index, const char *name) {
  return strcmp(object->names + object->symbols[index].st_name, name) == 0;
}

bool symbol_is_exported_function(const symbol *entry) {
  return entry->st_shndx != SHN_UNDEF && ELF32_ST_TYPE(entry->st_info) == STT_FUNC &&
         ELF32_ST_BIND(entry->st_info) != STB_LOCAL;
}

// These two give a symbol's index, or 0, which is that of the null symbol.
static size_t search_in_order(const struct object *object, const char *name) {
  for (size_t index = 1, count = object_symbol_count(object); index < count; index++) {
    if (has_name(object, index, name)) return index;
  }
  return 0;
}

static size_t search_by_hash(const struct object *object, const char *name) {
  struct gnu_table table = gnu_table(object->gnu_hash);
  uint32_t hash = 5381;
  for (const char *at = name; *at; at++) hash = hash * 33 + (unsigned char)*at;
  for (size_t index = table.bucket_count ? table.buckets[hash % table.bucket_count] : 0; index;
       index++) {
    uint32_t entry = table.chain[index - table.first];
    if ((entry | 1) == (hash | 1) && has_name(object, index, name)) return index;
    if (entry & 1) break;
  }
  return 0;
}

symbol *object_function(const struct object *object, const char *name) {
  size_t index = (object->gnu_hash ? search_by_hash : search_in_order)(object, name);
  return index && symbol_is_exported_function(&object->symbols[index]) ? &object->symbols[index]
                                                                       : NULL;
}

bool object_imports(const struct object *object, const char *name) {
  size_t index = search_in_order(object, name);
  return index && object->symbols[index].st_shndx == SHN_UNDEF;
}

void object_each_binding(const struct object *object,
                         void (*visit)(uintptr_t *word, const char *name, void *), void *context) {
  const struct {
    long table, size;
    bool has_addends;
  } kinds[] = {{DT_REL, DT_RELSZ, false},
               {DT_RELA, DT_RELASZ, true},
               {DT_JMPREL, DT_PLTRELSZ, dynamic_value(object, DT_PLTREL) == DT_RELA}};
  for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
    const char *table = dynamic_table(object, kinds[kind].table);
    size_t size = table ? dynamic_value(object, kinds[kind].size) : 0;
    size_t step = kinds[kind].has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
    for (size_t at = 0; at < size; at += step) {
      // Both forms start alike.
      const ElfW(Rel) *relocation = (const void *)(table + at);
      const symbol *target = &object->symbols[SYMBOL_INDEX(relocation->r_info)];
      int type = ELF32_ST_TYPE(target->st_info);
      uintptr_t *word = (uintptr_t *)(object->base + relocation->r_offset);
      const char *name = object->names + target->st_name;
      if (target->st_name && (type == STT_FUNC || type == STT_NOTYPE)) {
        visit(word, name, context);
      } else if (target->st_value == relocation->r_offset && strncmp(name, "_ZTV", 4) == 0) {
        // A program that constructs a library's class inline has a copy of its virtual table.
        for (size_t i = 0; i < target->st_size / sizeof *word; i++) visit(word + i, NULL, context);
      }
    }
  }
}

bool object_store(const struct object *object, uintptr_t *word, uintptr_t value) {
  uintptr_t page_size = getpagesize(), page = (uintptr_t)word & -page_size;
  const ElfW(Phdr) *segment = segment_at(object, PT_LOAD, (uintptr_t)word);
  if (!segment) return false;
  // The dynamic linker has made read-only each page whose last byte is in this segment.
  bool is_relro = segment_at(object, PT_GNU_RELRO, page + page_size - 1);
  bool is_writable = (segment->p_flags & PF_W) && !is_relro;
  int usual = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
  if (!is_writable && mprotect((void *)page, page_size, usual | PROT_WRITE) != 0) return false;
  *word = value;
  if (!is_writable) mprotect((void *)page, page_size, usual);
  return true;
}

// `default_loader MODEL`: runs a model with Module's default settings, which never map the file.
#include "inference.hpp"

int main(int, char **argv) {
  Module module(argv[1]);
  return run_and_print(module);
}

/* Needs each kind of segment and relocation that the loader knows. */

#include <string.h>

int calls;
const char *words[] = {"zero", "one"};

int copyWord(char *to, int index, size_t bytes) {
  memmove(to, words[index], bytes);
  return ++calls;
}

#include <string.h>

int count_letters(const char* text) {
  const size_t new = strlen(text);  // This name makes sure that the file is compiled as C.
  return (int)new;
}

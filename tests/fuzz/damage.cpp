// Usage: PROGRAM COPIES FOLDER. Feeds the target each file in the folder, and that many damaged copies of it, which
// follow from the file alone. After a crash, the copy that caused it is left as "damaged" in the working folder.

#include <fstream>
#include <random>
#include <sstream>

#include "fuzzer.h"

namespace {

std::string damaged(std::string content, std::minstd_rand& random) {
  if (content.empty()) return content;
  if (random() % 8 == 0) return content.substr(0, random() % content.size());
  for (size_t changes = 1 + random() % 4; changes > 0; --changes) {
    char& byte = content[random() % content.size()];
    byte = char(random() % 2 == 0 ? random() : byte + random() % 5 - 2);
  }
  return content;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  int fed = 0;
  for (const auto& file : std::filesystem::directory_iterator(argv[2])) {
    std::ostringstream original;
    original << std::ifstream(file.path(), std::ios::binary).rdbuf();
    std::minstd_rand random(std::hash<std::string>()(original.str()));
    for (int copy = 0; copy <= std::stoi(argv[1]); ++copy, ++fed) {
      const std::string content = copy == 0 ? original.str() : damaged(original.str(), random);
      std::ofstream("damaged", std::ios::binary) << content;
      // A block of its own size, so that reading past the end is caught.
      const std::vector<uint8_t> bytes(content.begin(), content.end());
      LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
    }
  }
  std::filesystem::remove("damaged");
  std::printf("%s: %d inputs, and each was run or refused\n", argv[2], fed);
  return fed > 0 ? 0 : 1;
}

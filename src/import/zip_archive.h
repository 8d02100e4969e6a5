#pragma once

#include <map>
#include <vector>

#include "core/limits.h"
#include "core/mapped_file.h"
#include "core/memory.h"

namespace proa {

// A zip archive, read in place. Other data may come before it, as a model does before its appended files.
class ZipArchive {
 public:
  // Whether an archive ends where `bytes` do.
  static bool ends(Bytes bytes);

  // Both must outlive this.
  ZipArchive(Bytes bytes, LoadBudget& budget);

  // The files, without the folders.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const { return entries_.contains(name); }
  // Valid while this lives. Entries that are not compressed are not copied.
  Bytes read(const std::string& name);

 private:
  struct Entry {
    uint16_t flags;
    uint16_t method;
    uint32_t checksum;
    uint64_t size;
    uint64_t stored_size;
    uint64_t header;
  };
  Bytes unzip(Bytes stored, const Entry& entry, const std::string& name);

  Bytes bytes_;
  std::map<std::string, Entry> entries_;
  std::vector<Buffer> unzipped_;
  LoadBudget& budget_;
  uint64_t bytes_left_;
};

}  // namespace proa

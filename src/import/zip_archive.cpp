#include "import/zip_archive.h"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "import/checked_bytes.h"

namespace proa {
namespace {

constexpr size_t kEndSize = 22;

// The record that ends an archive is followed only by its comment.
size_t find_end(Bytes bytes) {
  constexpr size_t kLongestComment = 0xFFFF;
  const std::string_view text = as_text(bytes);
  size_t at = text.size() - std::min(text.size(), kEndSize + kLongestComment);
  for (; (at = text.find("PK\5\6", at)) != std::string_view::npos; ++at) {
    if (text.size() - at >= kEndSize && read_at<uint16_t>(bytes, at + 20) == text.size() - at - kEndSize) break;
  }
  return at;
}

struct Directory {
  Bytes records;
  uint64_t shift;  // what to add to the archive's offsets, if they leave out the data before it
};

Directory find_directory(Bytes bytes) {
  constexpr size_t kLongEndSize = 56;
  constexpr size_t kLocatorSize = 20;
  size_t end = find_end(bytes);
  check_model(end != std::string_view::npos, "the zip archive is cut short: it has no directory");
  uint64_t size = read_at<uint32_t>(bytes, end + 12);
  uint64_t offset = read_at<uint32_t>(bytes, end + 16);
  if (end >= kLongEndSize + kLocatorSize && as_text(bytes.subspan(end - kLocatorSize)).starts_with("PK\6\7")) {
    end -= kLongEndSize + kLocatorSize;
    size = read_at<uint64_t>(bytes, end + 40);
    offset = read_at<uint64_t>(bytes, end + 48);
  }
  return {checked_range(bytes, end - size, size), end - size - offset};
}

// Numbers that do not fit their 32-bit fields lie, in order, in an extra field of kind 1.
void widen(Bytes extra, std::initializer_list<uint64_t*> fields) {
  for (size_t at = 0; at + 4 <= extra.size(); at += 4 + read_at<uint16_t>(extra, at + 2)) {
    if (read_at<uint16_t>(extra, at) != 1) continue;
    size_t next = at + 4;
    for (uint64_t* field : fields) {
      if (*field == 0xFFFFFFFFU) *field = read_at<uint64_t>(extra, std::exchange(next, next + 8));
    }
    return;
  }
}

bool inflate_all(Bytes stored, std::span<std::byte> target) {
  z_stream stream = {};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(stored.data()));
  stream.next_out = reinterpret_cast<Bytef*>(target.data());
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = static_cast<uInt>(std::min<size_t>(stored.size() - stream.total_in, UINT32_MAX));
    stream.avail_out = static_cast<uInt>(std::min<size_t>(target.size() - stream.total_out, UINT32_MAX));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return status == Z_STREAM_END && stream.total_out == target.size();
}

}  // namespace

bool ZipArchive::ends(Bytes bytes) { return find_end(bytes) != std::string_view::npos; }

ZipArchive::ZipArchive(Bytes bytes, LoadBudget& budget)
    : bytes_(bytes), budget_(budget), bytes_left_(budget.limits.unzipped + bytes.size()) {
  constexpr size_t kRecordSize = 46;
  auto [records, shift] = find_directory(bytes);
  while (!records.empty()) {
    check_model(as_text(records).starts_with("PK\1\2"), "the zip archive's directory is damaged");
    Entry entry = {read_at<uint16_t>(records, 8),  read_at<uint16_t>(records, 10), read_at<uint32_t>(records, 16),
                   read_at<uint32_t>(records, 24), read_at<uint32_t>(records, 20), read_at<uint32_t>(records, 42)};
    const Bytes name = checked_range(records, kRecordSize, read_at<uint16_t>(records, 28));
    const Bytes extra = checked_range(records, kRecordSize + name.size(), read_at<uint16_t>(records, 30));
    const size_t size = kRecordSize + name.size() + extra.size() + read_at<uint16_t>(records, 32);
    widen(extra, {&entry.size, &entry.stored_size, &entry.header});
    entry.header += shift;
    if (!as_text(name).ends_with('/')) entries_.insert_or_assign(std::string(as_text(name)), entry);
    records = records.subspan(checked_range(records, 0, size).size());
  }
}

std::vector<std::string> ZipArchive::names() const {
  std::vector<std::string> names;
  for (const auto& entry : entries_) names.push_back(entry.first);
  return names;
}

Bytes ZipArchive::read(const std::string& name) {
  check_model(contains(name), "the zip archive has no entry {}", quote(name));
  const Entry& entry = entries_.at(name);
  if ((entry.flags & 1U) != 0 || (entry.method != 0 && entry.method != Z_DEFLATED)) {
    fail(Status::unsupported, "zip entry {} is encrypted, or compressed other than by deflate", quote(name));
  }
  const uint64_t size = entry.method == 0 ? entry.stored_size : entry.size;
  if (size > bytes_left_)
    fail(Status::unsupported, "the zip archive grows past the limit on unzipped bytes, {}", budget_.limits.unzipped);
  bytes_left_ -= size;
  const Bytes header = checked_range(bytes_, entry.header, 30);
  check_model(as_text(header).starts_with("PK\3\4"), "zip entry {} is damaged", quote(name));
  const uint64_t start = entry.header + header.size() + read_at<uint16_t>(header, 26) + read_at<uint16_t>(header, 28);
  const Bytes stored = checked_range(bytes_, start, entry.stored_size);
  return entry.method == 0 ? stored : unzip(stored, entry, name);
}

Bytes ZipArchive::unzip(Bytes stored, const Entry& entry, const std::string& name) {
  constexpr uint64_t kBestRatio = 1032;  // of deflate
  check_model(entry.size / kBestRatio <= stored.size(), "zip entry {} is damaged", quote(name));
  budget_.add_file(entry.size);
  const std::span<std::byte> data(unzipped_.emplace_back(entry.size).data(), entry.size);
  check_model(inflate_all(stored, data) &&
                  crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()) == entry.checksum,
              "zip entry {} is damaged", quote(name));
  return data;
}

}  // namespace proa

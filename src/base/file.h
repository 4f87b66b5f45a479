// Reading files that others may change at any time. A mapping would follow such a change, or end in SIGBUS.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "base/image.h"

namespace ingot {

// How the bytes of a file are kept while Ingot uses them.
enum class Holding : std::uint8_t {
  memory,  // A copy.
  disk,    // A copy in a temporary file, whose pages need not stay in memory.
  mapped,  // The file itself, which must then not change.
};

// Bytes that are read on demand. Safe from any thread.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual std::size_t size() const = 0;
  virtual void read(std::size_t offset, std::span<std::byte> to) const = 0;
  // If not, what `read` gives may differ from what it gave before.
  virtual bool is_untouched() const { return true; }

  // Gets each huge page of a copy while it is still in the processor's cache, from several threads.
  using Visitor = std::function<void(std::size_t offset, std::span<const std::byte> piece)>;
  // Only a file can be mapped; anything else is copied.
  virtual Image hold(Holding how, const Visitor& visit) const;
};

// An open file. It stays the same one if another takes its name, and `read` fails once it has been written
// to.
class File final : public ByteSource {
 public:
  explicit File(std::filesystem::path path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override;

  std::size_t size() const override { return opened_.bytes; }
  void read(std::size_t offset, std::span<std::byte> to) const override;
  bool is_untouched() const override;
  Image hold(Holding how, const Visitor& visit) const override;

  bool starts_with(std::string_view magic) const;
  // Fails unless both were opened on one file, with no write in between.
  void check_same_as(const File& other) const;

 private:
  struct Status {
    std::uint64_t inode = 0;
    std::size_t bytes = 0;
    std::int64_t written_ns = 0;
    std::int64_t touched_ns = 0;  // Also by a rename, or by setting the other time back.
    bool has_name = false;
  };
  Status status() const;
  std::string quoted() const { return "'" + path_.string() + "'"; }
  void check_unwritten(const Status& later) const;

  std::filesystem::path path_;
  int descriptor_;
  Status opened_;
};

// Not initialised, and in huge pages: a fault for each small one would take longer than a copy into it.
std::shared_ptr<std::byte> allocate_for_copy(std::size_t bytes);

// `name` is in quotes.
[[noreturn]] void refuse_change(const std::string& name);

Image read_file(const std::filesystem::path& path);
// For files that are never written to, such as the cache's.
Image map_file(const std::filesystem::path& path);

}  // namespace ingot

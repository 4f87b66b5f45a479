// Where bytes are written in one pass: a file that appears whole or not at all, or memory.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

#include "base/image.h"

namespace ingot::engine {

class Sink {
 public:
  virtual ~Sink() = default;
  virtual void write(std::span<const std::byte> bytes) = 0;
};

// Nothing is left behind unless `commit` is called, even if the process is killed.
class FileSink final : public Sink {
 public:
  explicit FileSink(std::filesystem::path path);
  FileSink(const FileSink&) = delete;
  FileSink& operator=(const FileSink&) = delete;
  ~FileSink() override;

  void write(std::span<const std::byte> bytes) override;
  // Puts the file in place of any earlier one, whose readers keep what they have mapped.
  void commit();
  // Instead of that: what was written, which lasts only as long as the result.
  Image map();

 private:
  void give_name();
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // Beside it.
  bool has_name_ = false;            // The temporary exists in the folder.
  int descriptor_ = -1;
};

class MemorySink final : public Sink {
 public:
  // Pages that are never written cost nothing, so the guess may be generous.
  explicit MemorySink(std::size_t expected_bytes);

  void write(std::span<const std::byte> bytes) override;
  // Aligned to a page. Nothing may be written after this.
  Image image() const;

 private:
  struct Mapping;
  std::shared_ptr<Mapping> mapping_;
  std::size_t size_ = 0;
};

}  // namespace ingot::engine

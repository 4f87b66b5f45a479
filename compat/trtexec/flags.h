// The flags as they were given.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ingot::trtexec {

std::string help();

class Flags {
 public:
  // Fails on one that is not known, and warns once of each that has no meaning here.
  explicit Flags(const std::vector<std::string>& arguments);

  bool has(std::string_view name) const { return !all(name).empty(); }
  std::vector<std::string> all(std::string_view name) const;
  // Of one that is given twice, the last counts.
  std::string text(std::string_view name, const std::string& fallback = "") const;
  // It must lie between `least` and a billion.
  double real(std::string_view name, double fallback, double least = 0) const;
  int integer(std::string_view name, int fallback, int least = 0) const;
  // Its lists, joined into one. A profile is that of the `--profile` before it, or else 0.
  std::string list(std::string_view name, std::optional<int> profile = {}) const;
  int profile_count() const { return profile_count_; }

 private:
  struct Flag {
    std::string name;
    std::string value;
    int profile;
  };
  std::vector<Flag> flags_;
  int profile_count_ = 1;
};

double parse_real(const std::string& text, std::string_view flag);
// "1.5G", "4096MiB". The units are powers of 1024, and a bare number is of `unit` bytes.
double parse_bytes(const std::string& text, double unit, std::string_view flag);

}  // namespace ingot::trtexec

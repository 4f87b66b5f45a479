#pragma once

#include "ir/program.h"

namespace ingot {

// What a program computes, for the name of its step: each operation once, in order. An indexed load is a
// "gather".
std::vector<std::string_view> operations_of(const Program& program);

}  // namespace ingot

// What a plan can launch. Each reads its config, cuts the work into tasks, and calls cpu/kernels.
#pragma once

#include "cpu/run/call.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {

void run_map(const Call& call);
void run_scan(const Call& call);
void run_rank(const Call& call);
void run_true_positions(const Call& call);
void run_update(const Call& call);
void run_blend(const Call& call);
void run_scatter(const Call& call);
void run_suppress(const Call& call);
void run_pack(const Call& call);
void run_pack_bytes(const Call& call);
void run_plain_matmul(const Call& call);
void run_matmul(const Call& call);
void run_unpacked_matmul(const Call& call);
void run_coded_matmul(const Call& call);
void run_conv(const Call& call);
void run_winograd(const Call& call);
void run_channelwise(const Call& call);
void run_byte_depthwise(const Call& call);
void run_byte_pool(const Call& call);
void run_attention(const Call& call);
void run_recurrence(const Call& call);

}  // namespace ingot::cpu

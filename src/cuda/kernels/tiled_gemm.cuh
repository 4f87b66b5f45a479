// Matrix products and convolutions for any GPU: batched, grouped, and of up to three spatial axes. Tiles of
// 128-byte rows pass through shared memory to Sums, which are those of plain_sums.cuh or tensor_sums.cuh.
//
// Both operands have their depth contiguous and their rows aligned to 16 bytes. A batch index is two:
// `outer` and `inner`. A convolution's groups are its inner batch. Codes are moved, and counted, in pairs.
#pragma once

#include "fused_rows.cuh"
#include "padded_filters.cuh"
#include "tiled_loader.cuh"

namespace ingot::cuda {

// Runs the epilogue on a tile's sums.
template <class Sums, class Args, class Epilogue>
class TiledWriter {
 public:
  // What it can load here is hidden behind the first steps' loads.
  TiledWriter(const Args& args, int first_row, int first_column, int batch)
      : args_(args),
        first_row_(first_row),
        first_column_(first_column),
        row_base_(Args::kConvolution ? 0 : batch * args.rows),
        column_base_(Args::kConvolution ? batch * args.columns : 0) {
    row_values_.fetch(args, [&](int i) { return has_row(i) ? row(i) : -1; });
    if constexpr (kLoadsEarly) {
#pragma unroll
      for (int i = 0; i < Sums::kRows; ++i) load_row(i);
    } else {
      row_values_.finish(args);
      Epilogue::prefetch(args, column(lane_index() / 4 % Sums::kRuns));
    }
  }

  f32 bias(int n) const {
    if constexpr (Args::kHasBias)
      return __ldg(args_.bias + column_base_ + first_column_ + Sums::column_at(n));
    return 0;
  }

  void write(const Sums& sums) {
    if constexpr (kLoadsEarly) row_values_.finish(args_);
#pragma unroll
    for (int i = 0; i < Sums::kRows; ++i) {
      if (!kLoadsEarly && i % kRowsAtOnce == 0) {
#pragma unroll
        for (int next = i; next < i + kRowsAtOnce; ++next) load_row(next);
      }
      const auto place = Epilogue::locate(args_, row_base_ + row(i));
      PartSums<Epilogue> part_sums;
#pragma unroll
      for (int j = 0; j < Sums::kRuns; ++j) {
        row_values_.give(loaded_[i][j], i);
        const auto result = sums.apply(args_, loaded_[i][j], i, j);
        Epilogue::store(args_, place, column(j), exists(i, j), result);
        part_sums.add(result);
        if constexpr (Epilogue::kPartColumns > 0) {
          if (Sums::kRunColumns * (j + 1) % Epilogue::kPartColumns == 0)
            part_sums.store(args_, place, u32(column(j)) / Epilogue::kPartColumns, exists(i, j));
        }
      }
    }
  }

 private:
  static constexpr bool kLoadsEarly = Sums::kCount <= 32;
  static constexpr int kRowsAtOnce = Sums::kRows < 4 ? Sums::kRows : 4;  // Their loads wait together.
  static constexpr int kSumsOfResult = Epilogue::kPairsColumns ? 2 : 1;

  int row(int i) const { return first_row_ + Sums::row(i); }
  int column(int j) const { return column_base_ + first_column_ / kSumsOfResult + Sums::column(j); }
  bool has_row(int i) const { return row(i) < args_.rows; }
  bool exists(int i, int j) const {
    return has_row(i) && (column(j) - column_base_) * kSumsOfResult < args_.columns;
  }

  void load_row(int i) {
    const auto place = Epilogue::locate(args_, row_base_ + row(i));
#pragma unroll
    for (int j = 0; j < Sums::kRuns; ++j)
      loaded_[i][j] = Epilogue::load(args_, place, column(j), exists(i, j));
  }

  const Args& args_;
  int first_row_;
  int first_column_;
  int row_base_;
  int column_base_;
  RowValues<Epilogue, Sums::kRows> row_values_;
  typename Epilogue::Loaded loaded_[Sums::kRows][Sums::kRuns];
};

template <TiledShape T, class Sums, class Element, class Args, class Epilogue>
struct TiledGemm {
  using Loader = TiledLoader<T, Element, Args>;
  using Writer = TiledWriter<Sums, Args, Epilogue>;

  static u32 stage_at(int stage) {
    return shared_base() + stage * T.stage_bytes() + team_index<T>() * T.team_bytes();
  }

  // One of `parts` of a step's chunks.
  static void copy_part(Loader& loader, u32 stage, int part, int parts) {
#pragma unroll
    for (int chunk = 0; chunk < Loader::kChunks; ++chunk) {
      if (chunk * parts / Loader::kChunks == part) loader.copy(stage, chunk);
    }
    if (part + 1 == parts) loader.end_step(stage);
  }

  static void fill_stages(Loader& loader) {
    copy_part(loader, stage_at(0), 0, 1);
    if constexpr (!T.copies_async) loader.template await<0>();
#pragma unroll 1
    for (int stage = 1; stage < T.stages; ++stage) copy_part(loader, stage_at(stage), 0, 1);
  }

  static void multiply(const Args& args, Loader& loader, Sums& sums) {
    constexpr int kStepDepth = T.teams * kStepBytes / sizeof(Element);
    loader.template await<T.stages - 1>();
    __syncthreads();
    sums.begin(stage_at(0));
#pragma unroll 1
    for (int depth = 0, stage = 0; depth < args.depth; depth += kStepDepth) {
      const u32 now = stage_at(stage);
      stage = stage + 1 < T.stages ? stage + 1 : 0;
      const auto turn = [&] {
        loader.template await<T.stages - 2>();
        __syncthreads();
      };
      sums.add(now, stage_at(stage), turn, [&](int part, int parts) { copy_part(loader, now, part, parts); });
    }
    wait_for_copies<0>();
  }

  // Into the first team's, in a fixed order.
  static void add_teams(Sums& sums) {
    const auto place = [](int team, int n) {
      return shared_base() + ((team - 1) * Sums::kCount + n) * 4 * T.team_threads() + 16 * index_in_team<T>();
    };
    __syncthreads();
    if (team_index<T>() > 0) {
#pragma unroll
      for (int n = 0; n < Sums::kCount; n += 4) store_shared_four(place(team_index<T>(), n), sums.sums + n);
    }
    __syncthreads();
    if (team_index<T>() > 0) return;
#pragma unroll
    for (int i = 0; i < (T.teams - 1) * Sums::kCount; i += 4) {
      const auto others = bit_cast<Lanes<typename Sums::Sum, 4>>(load_shared(place(1, i)));
#pragma unroll
      for (int l = 0; l < 4; ++l) sums.sums[i % Sums::kCount + l] += others[l];
    }
  }

  static void run(const Args& args) {
    const u32 across = (args.columns + T.n - 1) / T.n;
    const u32 down = (args.rows + T.m - 1) / T.m;
    const int first_column = blockIdx.x % across * T.n;
    const int first_row = blockIdx.x / across % down * T.m;
    const u32 batch = blockIdx.x / across / down;
    Loader loader(args, first_row, first_column, batch / args.inner_count, batch % args.inner_count);
    wait_for_predecessors();
    launch_dependents();
    fill_stages(loader);

    Writer writer(args, first_row, first_column, batch);
    Sums sums;
    if constexpr (Args::kHasBias) {
#pragma unroll
      for (int n = 0; n < Sums::kCount; ++n) sums.sums[n] = team_index<T>() == 0 ? writer.bias(n) : 0;
    }
    multiply(args, loader, sums);
    if constexpr (T.teams > 1) add_teams(sums);
    if (team_index<T>() > 0) return;

    if constexpr (Args::kPaddedFilters) {
      mend_sums(sums.sums, [&](int n, f32 sum) {
        const int row = first_row + Sums::row_at(n);
        const int filter = first_column + Sums::filter_at(n);
        if (row >= args.rows || filter >= args.columns) return sum;
        return sum_of_true_taps(args, row, batch * args.columns + filter) + writer.bias(n);
      });
    }
    writer.write(sums);
  }
};

}  // namespace ingot::cuda

// The Fourier transform of rows whose length is a power of two, in shared memory, by Stockham's algorithm.
// A real row is taken as a complex one of half its length, whose spectrum is then unfolded.
#pragma once
#include "storage.cuh"

namespace ingot::cuda {

struct alignas(8) Complex {
  f32 real;
  f32 imaginary;

  // exp(-2 pi i * fraction)
  static Complex turned_by(f32 fraction) {
    Complex result;
    sincospif(-2 * fraction, &result.imaginary, &result.real);
    return result;
  }

  Complex operator+(Complex b) const { return {real + b.real, imaginary + b.imaginary}; }
  Complex operator-(Complex b) const { return {real - b.real, imaginary - b.imaginary}; }
  Complex operator*(Complex b) const {
    return {real * b.real - imaginary * b.imaginary, real * b.imaginary + imaginary * b.real};
  }
  Complex conjugate() const { return {real, -imaginary}; }
  Complex times_minus_i() const { return {imaginary, -real}; }
};

// A thread has four of a row's points.
template <class Args>
struct FourierRows {
  static constexpr int kPoints = Args::kIsReal ? Args::kLength / 2 : Args::kLength;
  static constexpr int kMembers = kPoints / 4;
  static constexpr int kRows = Args::kThreads / kMembers;
  static constexpr int kPitch = kPoints + kPoints / 16 + 2;

  // A gap after every 16 points spreads the strided writes of the first steps over the banks.
  static int padded(int point) { return point + point / 16; }

  // `row` counts through the batch.
  static i64 offset_of(const Args& args, int row, i64 batch_stride, i64 row_stride) {
    return row / args.rows_per_batch * batch_stride + row % args.rows_per_batch * row_stride;
  }

  static Complex read(const Args& args, int row, int point) {
    const f32* real = args.real + offset_of(args, row, args.real_batch, args.real_row);
    if constexpr (Args::kIsReal) {
      return {real[2 * point * args.real_step], real[(2 * point + 1) * args.real_step]};
    } else {
      return {real[point * args.real_step],
              args.imaginary[offset_of(args, row, args.imaginary_batch, args.imaginary_row) +
                             point * args.imaginary_step]};
    }
  }

  // Neighbouring threads write neighbours, which are rows where the result is stored transposed.
  static void write(const Args& args, const Complex (&all_points)[kRows][kPitch]) {
    const int own = Args::kRowsAreNeighbours ? threadIdx.x % kRows : threadIdx.x / kMembers;
    const int member = Args::kRowsAreNeighbours ? threadIdx.x / kRows : threadIdx.x % kMembers;
    const int row = blockIdx.x * kRows + own;
    if (row >= args.rows) return;
    f32* real = args.real_out + offset_of(args, row, args.real_out_batch, args.real_out_row);
    f32* imaginary =
        args.imaginary_out + offset_of(args, row, args.imaginary_out_batch, args.imaginary_out_row);
    for (int frequency = member; frequency < Args::kFrequencies; frequency += kMembers) {
      const Complex result = frequency_of(all_points[own], frequency);
      if constexpr (Args::kWritesPairs) {
        *reinterpret_cast<Complex*>(real + frequency * args.real_out_step) = result;
      } else {
        real[frequency * args.real_out_step] = result.real;
        imaginary[frequency * args.imaginary_out_step] = result.imaginary;
      }
    }
  }

  // From transforms of length `done` to ones four times as long.
  static void join_four(Complex (&x)[4], int member, int done, Complex* points) {
    const int frequency = member % done;
    if (done > 1) {
      const Complex once = Complex::turned_by(f32(frequency) / (4 * done));
      const Complex twice = once * once;
      x[1] = x[1] * once;
      x[2] = x[2] * twice;
      x[3] = x[3] * (twice * once);
    }
    const Complex even_sum = x[0] + x[2];
    const Complex even_difference = x[0] - x[2];
    const Complex odd_sum = x[1] + x[3];
    const Complex odd_difference = (x[1] - x[3]).times_minus_i();
    const int first = (member - frequency) * 4 + frequency;
    points[padded(first)] = even_sum + odd_sum;
    points[padded(first + done)] = even_difference + odd_difference;
    points[padded(first + 2 * done)] = even_sum - odd_sum;
    points[padded(first + 3 * done)] = even_difference - odd_difference;
  }

  // The last step, where the length is no power of four.
  static void join_halves(const Complex (&x)[4], int member, Complex* points) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int frequency = member + i * kMembers;
      const Complex turned = x[i + 2] * Complex::turned_by(f32(frequency) / kPoints);
      points[padded(frequency)] = x[i] + turned;
      points[padded(frequency + kPoints / 2)] = x[i] - turned;
    }
  }

  static Complex frequency_of(const Complex* points, int frequency) {
    const Complex own = points[padded(frequency % kPoints)];
    if constexpr (!Args::kIsReal) return own;
    const Complex mirrored = points[padded((Args::kLength - frequency) % kPoints)].conjugate();
    const Complex twice =
        own + mirrored +
        (own - mirrored).times_minus_i() * Complex::turned_by(f32(frequency) / Args::kLength);
    return {twice.real / 2, twice.imaginary / 2};
  }

  static void run(const Args& args) {
    __shared__ Complex all_points[kRows][kPitch];
    launch_dependents();
    wait_for_predecessors();
    Complex* points = all_points[threadIdx.x / kMembers];
    const int row = min(int(thread_index() / kMembers), args.rows - 1);
    const int member = threadIdx.x % kMembers;

    Complex x[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) x[i] = read(args, row, member + i * kMembers);
#pragma unroll
    for (int done = 1; done < kPoints; done *= 4) {
      2 * done == kPoints ? join_halves(x, member, points) : join_four(x, member, done, points);
      __syncthreads();
      if (4 * done >= kPoints) break;
#pragma unroll
      for (int i = 0; i < 4; ++i) x[i] = points[padded(member + i * kMembers)];
      __syncthreads();
    }
    write(args, all_points);
  }
};

}  // namespace ingot::cuda

// SPDX-License-Identifier: MIT
// The MD5 search as a task.
#include "md5.hpp"

#include "first_hit.hpp"
#include "md5_space.hpp"
#include "pacer.hpp"

#include <hetsched/hetsched.hpp>

namespace examples {
namespace {

using hetsched::opencl::Buffer;
using hetsched::opencl::Device;

/// A desktop card hashes about a hundred times as fast as a core.
constexpr unsigned gpu_affinity = 100 * core_affinity;

struct State {
    std::uint64_t row = 0; ///< the next to search
    bool found = false;
    std::string word;

    void serialize(auto &archive) { archive(row, found, word); }
};

class OnDevice {
  public:
    OnDevice(Device &device, const md5::Space &space)
        : space_(space), first_hit_(device), alphabet_(device.upload(space.alphabet)),
          suffixes_(device.upload(space.suffixes)) {}

    std::uint32_t scan(std::uint64_t first, std::uint32_t count) {
        return first_hit_.scan("scan", count, first, space_.first_word(), alphabet_,
                               static_cast<std::uint32_t>(alphabet_.size()), space_.prefix_length,
                               space_.leading_place, suffixes_, space_.padded_columns);
    }

  private:
    const md5::Space &space_;
    FirstHit first_hit_;
    Buffer<md5::Character> alphabet_;
    Buffer<std::uint32_t> suffixes_;
};

} // namespace

Md5Result search_md5(const Md5Search &search, const hetsched::Options &options) {
    const md5::Space space(search);
    Pacer pacer(search.step);

    const auto step = [&](State &state, const void *device, auto scan) {
        const auto [passed, hit] = pacer.step(device, space.rows - state.row, scan);
        state.row += passed;
        if (hit) {
            const auto word = space.find_in_row(state.row++);
            state.found = word.has_value();
            state.word = word.value_or("");
        }
        const std::uint64_t done = state.row * space.columns;
        return hetsched::Progress{done, state.found ? done : space.rows * space.columns};
    };

    hetsched::Task<State> task("md5");
    task.on_cpu([&](State &state) {
        return step(state, nullptr,
                    [&](std::uint32_t count) { return md5::scan_on_cpu(space, state.row, count); });
    });
    task.on_opencl(
        md5::opencl_source(),
        [&](Device &device, const State &) { return OnDevice(device, space); },
        [&](Device &device, State &state, OnDevice &tables) {
            return step(state, &device,
                        [&](std::uint32_t count) { return tables.scan(state.row, count); });
        },
        [](Device &, State &, OnDevice &) {}); // the tables never change
    task.warm_up_opencl([&](Device &device) { OnDevice(device, space).scan(0, 0); });
    task.affinity(hetsched::Kind::cpu, core_affinity);
    task.affinity(hetsched::Kind::opencl, gpu_affinity, cpu_device_affinity());

    State state;
    const std::size_t memory =
        std::span(space.alphabet).size_bytes() + std::span(space.suffixes).size_bytes();
    const auto report = task.run(state, hetsched::Options(options).memory(memory));
    return {state.found ? std::optional(state.word) : std::nullopt, report};
}

} // namespace examples

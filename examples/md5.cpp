// SPDX-License-Identifier: MIT
// The MD5 search as a task.
#include "md5.hpp"

#include "first_hit.hpp"
#include "md5_fpga.hpp"
#include "md5_space.hpp"
#include "step_sizer.hpp"

#include <hetsched/hetsched.hpp>

namespace examples {
namespace {

/// A desktop card hashes about a hundred times as fast as a core.
constexpr unsigned md5_gpu_affinity = 100 * core_affinity;

struct Md5State {
    std::uint64_t row = 0; ///< the next to search
    bool found = false;
    std::string word;

    void serialize(auto &archive) { archive(row, found, word); }
};

template <typename Device> class OnDevice {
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
    FirstHit<Device> first_hit_;
    BufferOn<Device, md5::Character> alphabet_;
    BufferOn<Device, std::uint32_t> suffixes_;
};

} // namespace

Md5Result search_md5(const Md5Search &search, const hetsched::Options &options) {
    const md5::Space space(search);
    StepSizer sizer(search.step);

    const auto step = [&](Md5State &state, const void *device, auto scan) {
        const auto [passed, hit] = sizer.step(device, space.rows - state.row, scan);
        state.row += passed;
        if (hit) {
            const auto word = space.find_in_row(state.row++);
            state.found = word.has_value();
            state.word = word.value_or("");
        }
        const std::uint64_t done = state.row * space.columns;
        return hetsched::Progress{done, state.found ? done : space.rows * space.columns};
    };

    hetsched::Task<Md5State> task("md5");
    task.problem(space.description());
    task.on_cpu([&](Md5State &state) {
        return step(state, nullptr,
                    [&](std::uint32_t count) { return md5::scan_on_cpu(space, state.row, count); });
    });
    const auto load = [&](auto &device, const Md5State &) { return OnDevice(device, space); };
    const auto device_step = [&](auto &device, Md5State &state, auto &tables) {
        return step(state, &device,
                    [&](std::uint32_t count) { return tables.scan(state.row, count); });
    };
    const auto save = [](auto &, Md5State &, auto &) {}; // the tables never change
    task.on_opencl(md5::opencl_source(), load, device_step, save);
    task.warm_up_opencl([&](auto &device) { OnDevice(device, space).scan(0, 0); });
    task.on_cuda(md5::cuda_source(), load, device_step, save);
    task.on_fpga(
        md5::fpga_image(),
        [&](auto &device, const Md5State &) { return md5::begin_turn(device, space); }, device_step,
        save);
    task.affinity(hetsched::Kind::cpu, core_affinity);
    task.affinity(hetsched::Kind::opencl, md5_gpu_affinity, cpu_device_affinity());
    task.affinity(hetsched::Kind::cuda, md5_gpu_affinity + 1); // first, on a card that has both
    task.affinity(hetsched::Kind::fpga, core_affinity, 1);

    Md5State state;
    const std::size_t memory =
        std::span(space.alphabet).size_bytes() + std::span(space.suffixes).size_bytes();
    const auto report = task.run(state, hetsched::Options(options).memory(memory));
    return {state.found ? std::optional(state.word) : std::nullopt, report};
}

} // namespace examples

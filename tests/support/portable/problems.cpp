// SPDX-License-Identifier: MIT
#include "support/portable/problems.hpp"

#include "kernels.cl.hpp"

#include <hetsched/untyped.hpp>

#include <bit>
#include <cmath>
#include <random>

namespace hetsched::test {
namespace {

using portable::Local;
using portable::Range;
using Clock = std::chrono::steady_clock;

class DirectRun final : public untyped::Loaded {
  public:
    DirectRun(opencl::Device &device, Problem &problem, int runs, Clock::duration &least)
        : device_(device), problem_(problem), runs_(runs), least_(least) {}

    Progress step() override {
        buffers_.clear();
        for (const Problem::Array &array : problem_.arrays) {
            buffers_.push_back(device_.upload(array.words));
        }
        const auto start = Clock::now();
        for (const Problem::Launch &one : problem_.launches) {
            launch(one);
        }
        device_.finish();
        least_ = std::min(least_, Clock::now() - start);
        return {++done_, runs_};
    }

    void save() override {
        for (std::size_t i = 0; i < buffers_.size(); ++i) {
            buffers_[i].read(problem_.arrays[i].words);
        }
    }

  private:
    void launch(const Problem::Launch &one) {
        std::vector<_cl_mem *> handles;
        handles.reserve(one.arguments.size());
        std::vector<opencl::Device::Argument> arguments;
        for (const Problem::Value &value : one.arguments) {
            if (const auto *index = std::get_if<Problem::Index>(&value)) {
                arguments.push_back(
                    {&handles.emplace_back(buffers_[index->array].handle()), sizeof(void *)});
            } else if (const auto *object = std::get_if<Problem::Object>(&value)) {
                arguments.push_back({object->data(), object->size()});
            } else {
                arguments.push_back({nullptr, std::get<Local>(value).bytes});
            }
        }
        opencl::Range range(one.range.items, one.range.group);
        range.dimensions = one.range.dimensions;
        device_.launch_with(one.kernel->name, range, arguments);
    }

    opencl::Device &device_;
    Problem &problem_;
    std::uint64_t runs_;
    std::uint64_t done_ = 0;
    Clock::duration &least_;
    std::vector<opencl::Buffer<std::uint32_t>> buffers_;
};

Problem scan() {
    Problem p;
    const auto values = p.integers(640);
    const auto totals = p.zeros(10);
    const Range range = Range(640).in_groups(64);
    p.launches = {{&kernels_cl::scan, range, {values, totals, Local{256}}},
                  {&kernels_cl::add_totals, range, {values, totals}}};
    return p;
}

Problem histogram() {
    Problem p;
    p.launches = {{&kernels_cl::histogram,
                   Range(432).in_groups(48),
                   {p.integers(5003), Problem::value(5003), p.zeros(64)}}};
    return p;
}

Problem stencil() {
    Problem p;
    const Problem::Index grids[] = {p.reals(960), p.zeros(960, true)};
    for (int round = 0; round < 3; ++round) {
        p.launches.push_back({&kernels_cl::stencil,
                              Range(40, 24).in_groups(8, 6),
                              {grids[round % 2], grids[1 - round % 2]}});
    }
    return p;
}

Problem nbody() {
    Problem p;
    const Problem::Index bodies[] = {p.reals(896), p.zeros(896, true)};
    const auto speeds = p.zeros(896, true);
    for (int round = 0; round < 2; ++round) {
        p.launches.push_back(
            {&kernels_cl::nbody,
             Range(224).in_groups(32),
             {bodies[round], bodies[1 - round], speeds, Problem::value(0.001F), Local{512}}});
    }
    return p;
}

Problem transpose() {
    Problem p;
    p.launches = {{&kernels_cl::transpose,
                   Range(80, 48).in_groups(16, 16),
                   {p.integers(3840), p.zeros(3840)}}};
    return p;
}

} // namespace

Problem::Index Problem::zeros(std::size_t count, bool is_real) {
    arrays.push_back({std::vector<std::uint32_t>(count), is_real});
    return {arrays.size() - 1};
}

Problem::Index Problem::integers(std::size_t count) {
    std::mt19937 random(arrays.size());
    const Index index = zeros(count);
    for (std::uint32_t &word : arrays.back().words) {
        word = random();
    }
    return index;
}

Problem::Index Problem::reals(std::size_t count) {
    const Index index = integers(count);
    arrays.back().is_real = true;
    for (std::uint32_t &word : arrays.back().words) {
        word = std::bit_cast<std::uint32_t>(static_cast<float>(word >> 8) * 0x1p-24F);
    }
    return index;
}

portable::Job Problem::job(bool split) {
    portable::Job job;
    for (const Launch &launch : launches) {
        std::vector<portable::Argument> arguments;
        for (const Value &given : launch.arguments) {
            const auto role = launch.kernel->parameters[arguments.size()].role;
            if (const auto *index = std::get_if<Index>(&given)) {
                const auto bytes = std::as_writable_bytes(std::span(arrays[index->array].words));
                arguments.push_back(split && role == portable::Parameter::output
                                        ? portable::split(bytes)
                                        : portable::argument(bytes));
            } else if (const auto *object = std::get_if<Object>(&given)) {
                arguments.push_back(portable::argument(*object));
            } else {
                arguments.push_back(portable::argument(std::get<Local>(given)));
            }
        }
        job.launch_with(*launch.kernel, launch.range, arguments);
    }
    return job;
}

std::chrono::nanoseconds Problem::run_directly(const Options &options, int runs) {
    auto least = Clock::duration::max();
    untyped::Task task("plain");
    task.on_opencl({launches.front().kernel->program->source, "-w"}, [&](void *device, void *) {
        return std::make_unique<DirectRun>(*static_cast<opencl::Device *>(device), *this, runs,
                                           least);
    });
    static_cast<void>(task.run(
        {this, [](const void *, std::ostream &) {}, [](void *, std::istream &) {}}, options));
    return least;
}

std::string Problem::differences(const Problem &expected) const {
    for (std::size_t array = 0; array < arrays.size(); ++array) {
        const auto value = [&](const Problem &problem, std::size_t i) -> double {
            const std::uint32_t word = problem.arrays[array].words[i];
            return arrays[array].is_real ? double{std::bit_cast<float>(word)} : word;
        };
        for (std::size_t i = 0; i < arrays[array].words.size(); ++i) {
            const double got = value(*this, i);
            const double wanted = value(expected, i);
            const double room =
                arrays[array].is_real ? tolerance * std::max(1.0, std::abs(wanted)) : 0;
            if (!(std::abs(got - wanted) <= room)) {
                return "array " + std::to_string(array) + " has " + std::to_string(got) + " at " +
                       std::to_string(i) + ", not " + std::to_string(wanted);
            }
        }
    }
    return {};
}

Problem map(std::size_t items) {
    Problem p;
    p.launches = {
        {&kernels_cl::map,
         Range((items + 63) / 64 * 64).in_groups(64),
         {p.reals(items), p.zeros(items, true), Problem::value(static_cast<int>(items))}}};
    return p;
}

Problem matmul(std::size_t side) {
    Problem p;
    p.launches = {{&kernels_cl::matmul,
                   Range(side, side).in_groups(16, 16),
                   {p.reals(side * side), p.reals(side * side), p.zeros(side * side, true),
                    Problem::value(static_cast<int>(side))}}};
    return p;
}

Problem reduce(std::size_t items, std::size_t group) {
    Problem p;
    p.launches = {{&kernels_cl::reduce,
                   Range(items).in_groups(group),
                   {p.integers(items), p.zeros(items / group), Local{4 * group}}}};
    return p;
}

std::vector<NamedProblem> eight_kernels() {
    return {{"map", [] { return map(1001); }},
            {"matmul", [] { return matmul(64); }},
            {"reduce", [] { return reduce(2816, 256); }},
            {"scan", scan},
            {"histogram", histogram},
            {"stencil", stencil},
            {"nbody", nbody},
            {"transpose", transpose}};
}

} // namespace hetsched::test

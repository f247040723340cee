// SPDX-License-Identifier: MIT
// The public classes of the C++ API, other than a back end's.
#include "runtime/task/definition.hpp"
#include "runtime/task/run.hpp"
#include "runtime/task/stop_signals.hpp"

#include <algorithm>

namespace hetsched {

static_assert(static_cast<unsigned>(Kind::cpu) == HETSCHED_KIND_CPU &&
              static_cast<unsigned>(Kind::opencl) == HETSCHED_KIND_OPENCL &&
              static_cast<unsigned>(Kind::cuda) == HETSCHED_KIND_CUDA &&
              static_cast<unsigned>(Kind::fpga) == HETSCHED_KIND_FPGA &&
              static_cast<unsigned>(Kind::custom) == HETSCHED_KIND_CUSTOM);

Options::Options() : settings_(new detail::Settings) {}

Options::Options(const Options &other) : settings_(new detail::Settings(*other.settings_)) {}

Options &Options::operator=(const Options &other) {
    if (this != &other) {
        *settings_ = *other.settings_;
    }
    return *this;
}

Options::~Options() {
    delete settings_;
}

std::vector<std::string> detail::split_list(std::string_view kinds_or_units) {
    std::vector<std::string> items;
    for (std::size_t start = 0; start <= kinds_or_units.size();) {
        const auto end = std::min(kinds_or_units.find(',', start), kinds_or_units.size());
        if (end == start) {
            throw Error(Errc::usage, "the list \"" + std::string(kinds_or_units) +
                                         "\" has an empty item; give kinds or units with commas "
                                         "between them, as in \"cpu,opencl\"");
        }
        items.emplace_back(kinds_or_units.substr(start, end - start));
        start = end + 1;
    }
    return items;
}

Options &Options::on(std::string_view kinds_or_units) {
    settings_->on = detail::split_list(kinds_or_units);
    return *this;
}

Options &Options::name(std::string name) {
    settings_->name = std::move(name);
    return *this;
}

Options &Options::memory(std::uint64_t bytes) {
    settings_->memory = bytes;
    return *this;
}

Options &Options::on_progress(Watcher watcher) {
    settings_->watcher = std::move(watcher);
    return *this;
}

Options &Options::steer(Steering steering) {
    settings_->steer = std::move(steering);
    return *this;
}

Options &Options::stop_when(std::function<bool(Progress)> condition) {
    settings_->stop_when = std::move(condition);
    return *this;
}

Options &Options::cancel_when(std::function<bool()> condition) {
    settings_->cancel_when = std::move(condition);
    return *this;
}

bool Options::should_stop(Progress progress) const {
    return settings_->should_stop(progress);
}

bool Options::should_cancel() const {
    return settings_->should_cancel();
}

bool detail::Settings::should_stop(Progress progress) const {
    return (stop_when && stop_when(progress)) || (holds_signals() && signal_is_held());
}

bool detail::Settings::should_cancel() const {
    return (cancel_when && cancel_when()) || (holds_signals() && signal_is_held());
}

Options &Options::save_on_signals(bool save) {
    settings_->save_on_signals = save;
    return *this;
}

Options &Options::state_file(std::string path) {
    settings_->state_file = std::move(path);
    return *this;
}

bool Options::has_state_file() const {
    return !settings_->state_file.empty();
}

Options &Options::trials(bool allowed) {
    settings_->trials = allowed;
    return *this;
}

Options &Options::save_every(std::chrono::nanoseconds interval) {
    if (interval.count() < 0) {
        throw Error(Errc::usage, "the time between saves is negative; give zero or more");
    }
    settings_->save_every = interval;
    return *this;
}

Options &Options::on_resume(std::function<void(Progress)> listener) {
    settings_->on_resume = std::move(listener);
    return *this;
}

Options &Options::force_migration(bool force) {
    settings_->force_migration = force;
    return *this;
}

Options &Options::unscheduled(bool unscheduled) {
    settings_->unscheduled = unscheduled;
    return *this;
}

Report::Report() : data_(std::make_shared<detail::ReportData>()) {}

const std::vector<UnitReport> &Report::units() const {
    return data_->units;
}

std::uint64_t Report::migrations() const {
    return data_->migrations;
}

std::uint64_t Report::evictions() const {
    return data_->evictions;
}

std::uint64_t Report::recoveries() const {
    return data_->recoveries;
}

bool Report::finished() const {
    return data_->finished;
}

std::chrono::nanoseconds Report::waited() const {
    return data_->waited;
}

std::chrono::nanoseconds Report::prepared() const {
    return data_->prepared;
}

std::chrono::nanoseconds Report::elapsed() const {
    return data_->elapsed;
}

bool Report::scheduled() const {
    return data_->scheduled;
}

namespace untyped {

Loaded::~Loaded() = default;

Task::Task(std::string name) : definition_(new detail::Definition) {
    definition_->name = std::move(name);
}

Task::Task(const Task &other) : definition_(new detail::Definition(*other.definition_)) {}

Task &Task::operator=(const Task &other) {
    if (this != &other) {
        *definition_ = *other.definition_;
    }
    return *this;
}

Task::~Task() {
    delete definition_;
}

void Task::on_cpu(Loader loader, bool in_place) {
    definition_->loaders[HETSCHED_KIND_CPU] = std::move(loader);
    definition_->cpu_in_place = in_place;
}

void Task::on_opencl(opencl::Source source, Loader loader) {
    definition_->loaders[HETSCHED_KIND_OPENCL] = std::move(loader);
    definition_->opencl_source = std::move(source);
}

void Task::warm_up_opencl(std::function<void(opencl::Device &)> warm_up) {
    definition_->opencl_warm_up = std::move(warm_up);
}

void Task::on_cuda(cuda::Source source, Loader loader) {
    definition_->loaders[HETSCHED_KIND_CUDA] = std::move(loader);
    definition_->cuda_source = std::move(source);
}

void Task::on_fpga(fpga::Image image, Loader loader) {
    definition_->loaders[HETSCHED_KIND_FPGA] = std::move(loader);
    definition_->fpga_image = std::move(image);
}

void Task::problem(std::string description) {
    definition_->problem = std::move(description);
}

void Task::review_resumed(std::function<Progress()> review) {
    definition_->review_resumed = std::move(review);
}

void Task::affinity(Kind kind, unsigned speed, unsigned speed_on_a_cpu) {
    if (kind > Kind::custom) {
        throw Error(Errc::usage, "an affinity was given for an unknown kind; use hetsched::Kind");
    }
    for (const unsigned value : {speed, speed_on_a_cpu}) {
        if (value < 1 || value > HETSCHED_MAX_AFFINITY) {
            throw Error(Errc::usage, "an affinity of " + std::to_string(value) +
                                         " is out of range; use 1 to " +
                                         std::to_string(HETSCHED_MAX_AFFINITY) +
                                         ", and Options::on() to leave a kind out");
        }
    }
    definition_->affinity[static_cast<unsigned>(kind)] = {speed, speed_on_a_cpu};
}

Report Task::run(const State &state, const Options &options) const {
    return Report(std::make_shared<detail::ReportData>(
        detail::run_task(*definition_, detail::Settings::of(options), state)));
}

} // namespace untyped
} // namespace hetsched

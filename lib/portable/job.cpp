// SPDX-License-Identifier: MIT
// The public classes.
#include "portable/run.hpp"

namespace hetsched::portable {
namespace detail {

/// A Graph may hold the job too.
struct JobData {
    std::shared_ptr<SharedJob> job = std::make_shared<SharedJob>();
};

namespace {

SharedJob &job_in(const std::unique_ptr<JobData> &data) {
    if (!data) {
        throw Error(Errc::usage, "a job was used after it had been moved; use the new one");
    }
    return *data->job;
}

Sequence &sequence_to_extend(const std::unique_ptr<JobData> &data) {
    SharedJob &job = job_in(data);
    if (job.running) {
        throw Error(Errc::usage, "a job was extended while it ran; wait until it has ended");
    }
    return job.state.sequence;
}

/// Programs allocate Outcomes, so that class cannot grow. This deleter of its report's pointer
/// carries the rounds instead.
struct WithRounds {
    std::shared_ptr<const hetsched::detail::ReportData> report;
    std::vector<std::uint64_t> rounds;

    void operator()(const hetsched::detail::ReportData *) const {}
};

} // namespace
} // namespace detail

using detail::job_in;

Outcome::Outcome(Report report, std::vector<UnitReport> helpers, std::vector<std::uint64_t> rounds)
    : Outcome(std::move(report), std::move(helpers)) {
    data_ = {data_.get(), detail::WithRounds{data_, std::move(rounds)}};
}

std::uint64_t Outcome::rounds(std::size_t repeat) const {
    const auto *carried = std::get_deleter<detail::WithRounds>(data_);
    if (const std::size_t count = carried != nullptr ? carried->rounds.size() : 0;
        repeat >= count) {
        throw Error(Errc::usage, "rounds() was asked for repeat() number " +
                                     std::to_string(repeat) + ", and the job had " +
                                     std::to_string(count) + " when it ran; count them from 0");
    }
    return carried->rounds[repeat];
}

Job::Job(std::string name) : data_(std::make_unique<detail::JobData>()) {
    job_in(data_).name = std::move(name);
}

Job::Job(Job &&other) noexcept = default;
Job &Job::operator=(Job &&other) noexcept = default;
Job::~Job() = default;

Job &Job::launch_with(const Kernel &kernel, const Range &range,
                      std::span<const Argument> arguments) {
    detail::add_launch(detail::sequence_to_extend(data_), kernel, range, arguments);
    return *this;
}

Job &Job::repeat(std::uint64_t rounds, const std::function<void()> &body) {
    detail::sequence_to_extend(data_).repeat(rounds, body);
    return *this;
}

Job &Job::leave_if_with(const Argument &buffer, std::function<bool()> test) {
    if (buffer.bytes == 0 || !test) {
        throw Error(Errc::usage, "leave_if() was given an empty buffer or no test; give both");
    }
    detail::Sequence &sequence = detail::sequence_to_extend(data_);
    detail::Operation operation;
    operation.test = std::move(test);
    try {
        operation.tested = sequence.buffer_for(
            {static_cast<std::byte *>(const_cast<void *>(buffer.data)), buffer.bytes});
    } catch (const Error &error) {
        throw Error(Errc::usage, std::string("the buffer of leave_if(): ") + error.what());
    }
    sequence.add(std::move(operation));
    return *this;
}

Job &Job::every(std::uint64_t rounds, std::function<void(std::uint64_t)> hook) {
    if (rounds == 0 || !hook) {
        throw Error(Errc::usage, "every() was given 0 rounds or no hook; give 1 or more, and one");
    }
    detail::sequence_to_extend(data_).add_hook(rounds, std::move(hook));
    return *this;
}

Job &Job::together(std::string_view units) {
    Options().on(units); // refuses an empty item
    auto &names = job_in(data_).tuning.together;
    names.clear();
    for (std::size_t start = 0; start < units.size(); start += names.back().size() + 1) {
        names.emplace_back(units.substr(start, units.find(',', start) - start));
    }
    // The job's own task runs on the first unit. Only a task on the CPU starts workers for the
    // CPU's other slots, so the CPU goes first.
    if (std::erase(names, "cpu") != 0) {
        names.insert(names.begin(), "cpu");
    }
    return *this;
}

Job &Job::workers(unsigned most) {
    if (most == 0) {
        throw Error(Errc::usage, "a job was given no workers; allow at least one");
    }
    job_in(data_).tuning.workers = most;
    return *this;
}

Job &Job::piece_time(std::chrono::nanoseconds time) {
    if (time <= time.zero() || time > std::chrono::hours(1)) {
        throw Error(Errc::usage, "a piece's time is out of range; give over 0 and up to an hour");
    }
    job_in(data_).tuning.piece_time = time;
    return *this;
}

Job &Job::piece_groups(std::uint64_t groups) {
    job_in(data_).tuning.piece_groups = groups;
    return *this;
}

Job &Job::affinity(Kind kind, unsigned speed) {
    job_in(data_).affinities[kind] = speed;
    return *this;
}

Job &Job::prefer_user_threads(bool prefer) {
    job_in(data_).tuning.prefer_user_threads = prefer;
    return *this;
}

Job &Job::debug(bool debug) {
    job_in(data_).tuning.debug = debug;
    return *this;
}

Outcome Job::run(const Options &options) {
    return job_in(data_).run(options);
}

Outcome Job::outcome() const {
    return job_in(data_).outcome;
}

bool Job::can_use(const UnitInfo &unit, const Options &options) const {
    return job_in(data_).can_use(unit, options);
}

std::function<Report(const Options &)> Job::runner() {
    job_in(data_);
    return [job = data_->job](const Options &options) -> Report { return job->run(options); };
}

} // namespace hetsched::portable

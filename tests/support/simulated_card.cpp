// SPDX-License-Identifier: MIT
#include "support/simulated_card.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <sstream>
#include <system_error>

namespace hetsched::support {
namespace {

Process start_tenant(const CardPrograms &programs, const SimulatedCard &card,
                     const TenantPlan &plan, int tag) {
    Words command = plan.scheduled ? programs.under_run(plan.run_options) : Words{};
    command.insert(command.end(),
                   {programs.file("tests/cuda-tenant"), "-r", std::to_string(plan.rate), "-g",
                    std::to_string(tag % card::most_groups)});
    for (const int rank : plan.ranks) {
        command.insert(command.end(), {"-c", std::to_string(rank)});
    }
    if (plan.stoppable) {
        command.emplace_back("-s");
    }
    command.push_back(plan.work);

    Options options = programs.options(plan.uid, plan.env);
    options.env.emplace("CUDA_DOUBLE_CARD", card.path());
    options.env.emplace("CUDA_DOUBLE_TAG", std::to_string(tag));
    return Process::spawn(command, options);
}

} // namespace

// A file on a disk would stall its users while its pages are written back.
SimulatedCard::SimulatedCard(const card::Parameters &parameters)
    : path_("/dev/shm/hetsched-card-XXXXXX"), owner_(getpid()) {
    const int file = mkstemp(path_.data());
    if (file < 0) {
        throw std::system_error(errno, std::generic_category(), path_);
    }
    fchmod(file, 0666);
    close(file);
    card::SharedModel::create(path_, parameters);
    model_.emplace(path_);
}

SimulatedCard::~SimulatedCard() {
    if (owner_ == getpid()) {
        unlink(path_.c_str());
    }
}

card::Usage SimulatedCard::usage(int tag) const {
    const auto model = model_->lock();
    model->advance(card::real_time());
    card::Usage sum;
    for (int index = 0; index < model->contexts(); ++index) {
        if (const auto &context = model->context(index); context.tag == tag) {
            sum.computing += context.usage.computing;
            sum.spinning += context.usage.spinning;
            sum.kernels += context.usage.kernels;
            sum.timeouts += context.usage.timeouts;
            sum.switches += context.usage.switches;
        }
    }
    return sum;
}

CardPrograms::CardPrograms(const Host &host, int cards, const Environment &env)
    : dir_(host.dir()), options_{.env = {{"CUDA_VISIBLE_DEVICES",
                                          std::string("0,1,2,3").substr(0, 2 * cards - 1)},
                                         {"LD_LIBRARY_PATH", file("tests/cuda-double")},
                                         {"OCL_ICD_VENDORS", "none.icd"}}} {
    options_.env.insert(env.begin(), env.end());
    options_.env.emplace("CUDA_DOUBLE_SERIAL", std::to_string(10000 + getpid() % 10000).substr(1));
    // With debug information these are over 50 MB, which an emulated Linux 5.10 reads page by page.
    const Result copied =
        run({"sh", "-c", R"(cd "$0" && cp -a --parents "$@" && chmod -R a+rX "$2")", program(".."),
             "-t", dir_.path(), "bin/hetsched-ctl", "lib/hetsched", "tests/cuda-tenant",
             "tests/cuda-memory-job", "tests/cuda-double/libcuda.so.1",
             "tests/cuda-double/libnvidia-ml.so.1"},
            {}, 10 * default_timeout);
    const Result scanned = copied.status == 0 ? host.ctl({"unit", "scan"}, options_) : copied;
    if (scanned.status != 0) {
        throw std::runtime_error("cannot set up the simulated cards: " + scanned.err);
    }
}

Options CardPrograms::options(std::optional<uid_t> uid, const Environment &env) const {
    Options result = options_;
    result.uid = uid;
    result.env["XDG_CACHE_HOME"] = file("cache" + std::to_string(uid.value_or(geteuid())));
    for (const auto &[name, value] : env) {
        result.env[name] = value;
    }
    return result;
}

Words CardPrograms::under_run(const Words &run_options) const {
    Words command{file("bin/hetsched-ctl"), "run"};
    command.insert(command.end(), run_options.begin(), run_options.end());
    command.emplace_back("--");
    return command;
}

void watch_card(Host &host, const CardPrograms &programs, const SimulatedCard &card,
                const Environment &env, const Words &serve_arguments) {
    Options options = programs.options(std::nullopt, env);
    options.env.emplace("NVML_DOUBLE_CARD", card.path());
    host.restart_serve(options, serve_arguments);
    if (const Result scanned = host.ctl({"unit", "scan"}, programs.options());
        scanned.status != 0) {
        throw std::runtime_error("cannot add the simulated cards: " + scanned.err);
    }
}

Tenant::Tenant(const CardPrograms &programs, SimulatedCard &card, const TenantPlan &plan)
    : card_(card), tag_(card.new_tag()), process_(start_tenant(programs, card, plan, tag_)) {}

void Tenant::check() const {
    if (!process_.running() || !process_.err().empty()) {
        throw std::runtime_error("a tenant failed: " + process_.err());
    }
}

std::vector<Tenant::Step> Tenant::steps() const {
    return parse_steps(process_.out());
}

std::vector<Tenant::Step> Tenant::parse_steps(const std::string &printed) {
    std::istringstream lines(printed.substr(0, printed.rfind('\n') + 1));
    std::vector<Step> all;
    for (card::Time::rep ended = 0, length = 0; lines >> ended >> length;) {
        all.push_back({card::Time(ended), card::Time(length)});
    }
    return all;
}

void Tenant::wait_for_steps(std::size_t count) const {
    if (!eventually([&] { return check(), steps().size() >= count; })) {
        throw std::runtime_error("a tenant made only " + std::to_string(steps().size()) + " steps");
    }
}

} // namespace hetsched::support

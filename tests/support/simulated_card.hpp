// SPDX-License-Identifier: MIT
// Simulated cards that processes share in real time, and tenants for them. A user links
// support-card, and needs the target card-programs. Failures are thrown as std::runtime_error.
//
//     const CardPrograms programs(host);              // adds the unit gpu0
//     SimulatedCard card;
//     const Tenant trainer(programs, card, {.work = "train", .uid = 61000});
//     trainer.wait_for_steps(10);
//     trainer.usage().computing                       // its true time on the card
#pragma once

#include "cuda/double/card/shared_model.hpp"
#include "support/host.hpp"

namespace hetsched::support {

namespace card = cuda_double::card;

using Environment = decltype(Options::env);

/// Up to four cards, in a file that every user can open. A process uses them if it loads the CUDA
/// double with CUDA_DOUBLE_CARD set to path().
class SimulatedCard {
  public:
    explicit SimulatedCard(const card::Parameters &parameters = {});
    SimulatedCard(const SimulatedCard &) = delete;
    SimulatedCard &operator=(const SimulatedCard &) = delete;
    ~SimulatedCard();

    [[nodiscard]] const std::string &path() const { return path_; }

    /// Up to now, summed over the processes whose CUDA_DOUBLE_TAG is `tag`.
    [[nodiscard]] card::Usage usage(int tag) const;

    [[nodiscard]] int new_tag() { return ++tags_; }

  private:
    std::string path_;
    std::optional<card::SharedModel> model_;
    pid_t owner_;
    int tags_ = 0;
};

/// Copies of hetsched-ctl, the shim, the doubles and their programs where every user can reach
/// them. The host gets a unit for each card: gpu0, gpu1 and so on.
class CardPrograms {
  public:
    /// `env` is for the scan and for every program.
    explicit CardPrograms(const Host &host, int cards = 1, const Environment &env = {});

    [[nodiscard]] std::string file(std::string_view name) const { return dir_.file(name); }
    [[nodiscard]] const Options &options() const { return options_; }

    /// For a program of that user's, who has a cache folder of their own.
    [[nodiscard]] Options options(std::optional<uid_t> uid, const Environment &env) const;

    /// What comes before a program's name.
    [[nodiscard]] Words under_run(const Words &run_options) const;

  private:
    const TempDir &dir_;
    Options options_;
};

/// Restarts `serve` with the NVML double, so that its watcher sees who uses the card, and adds the
/// units again. tests/cuda/double/nvml.cpp lists what `env` can set.
void watch_card(Host &host, const CardPrograms &programs, const SimulatedCard &card,
                const Environment &env = {}, const Words &serve_arguments = {});

/// What a tenant does. tests/cuda/tenant.cpp lists the kinds of work.
struct TenantPlan {
    std::string work;
    std::optional<uid_t> uid{};
    bool scheduled = true;    ///< under `hetsched-ctl run`
    double rate = 0;          ///< Poisson requests for each second; zero for flat out
    std::vector<int> ranks{}; ///< the card of each; one process on the first, if empty
    Words run_options{};
    Environment env{};
    bool stoppable = false; ///< without holding up the card; for one process that is not scheduled
};

/// One job. It runs until it is destroyed.
class Tenant {
  public:
    struct Step {
        card::Time ended; ///< on the steady clock
        card::Time length;
    };

    Tenant(const CardPrograms &programs, SimulatedCard &card, const TenantPlan &plan);

    /// Throws if it has ended, or has warned, as it does when it runs unscheduled.
    void check() const;

    /// All so far.
    [[nodiscard]] std::vector<Step> steps() const;
    static std::vector<Step> parse_steps(const std::string &printed);
    void wait_for_steps(std::size_t count) const;

    [[nodiscard]] card::Usage usage() const { return card_.usage(tag_); }
    [[nodiscard]] const Process &process() const { return process_; }

  private:
    const SimulatedCard &card_;
    int tag_;
    Process process_;
};

} // namespace hetsched::support

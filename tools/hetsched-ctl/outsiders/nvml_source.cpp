// SPDX-License-Identifier: MIT
#include "hetsched-ctl/outsiders/nvml_source.hpp"

#include "base/spawn.hpp"
#include "control/format.hpp"
#include "control/status/nvml_sampler.hpp"

#include <linux/hetsched.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;

/// Starting takes seconds for each idle card.
constexpr auto nvml_patience = 60s;

/// A request is a device's identity, or this, which has no reply.
constexpr std::string_view shut_down_request = "-";

struct Reply {
    enum class Status { not_started, unknown_device, sampled } status = Status::not_started;
    Time window{};
    std::optional<double> shared_busy{};
    std::size_t count = 0;
    std::array<DeviceUser, 512> users{};
};

Reply reply_for(NvmlSampler &sampler, const std::string &identity) {
    const std::optional<Sample> sample = sampler.sample(identity);
    if (!sample) {
        return {sampler.has_started() ? Reply::Status::unknown_device : Reply::Status::not_started};
    }
    Reply reply{Reply::Status::sampled, sample->window, sample->shared_busy};
    reply.count = std::min(sample->users.size(), reply.users.size());
    std::copy_n(sample->users.begin(), reply.count, reply.users.begin());
    return reply;
}

int answer_requests(int socket) {
    std::optional<NvmlSampler> sampler;
    std::array<char, HETSCHED_IDENTITY_LEN> buffer{};
    for (ssize_t size = 0;
         (size = TEMP_FAILURE_RETRY(recv(socket, buffer.data(), buffer.size(), 0))) > 0;) {
        if (const std::string request(buffer.data(), size); request == shut_down_request) {
            sampler.reset();
        } else {
            const Reply reply = reply_for(sampler ? *sampler : sampler.emplace(), request);
            send(socket, &reply, offsetof(Reply, users) + reply.count * sizeof(DeviceUser),
                 MSG_NOSIGNAL);
        }
    }
    return 0;
}

} // namespace

bool NvmlSource::start_child() {
    end_child();
    std::array<int, 2> ends{};
    if (child_ > 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        return false;
    }
    Fd ours(ends[0]);
    const Fd theirs(ends[1]);
    started_ = Clock::now();
    child_ = detail::fork_child([&, parent = getpid()] {
        constexpr int socket = STDERR_FILENO + 1;
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
            dup2(theirs.get(), socket) < 0) {
            return 1;
        }
        closefrom(socket + 1);
        prctl(PR_SET_NAME, "hetsched-nvml");
        return answer_requests(socket);
    });
    socket_ = child_ > 0 ? std::move(ours) : Fd();
    return child_ > 0;
}

void NvmlSource::end_child() {
    has_users_ = false;
    socket_ = Fd();
    for (int tries = 0; child_ > 0 && tries < 50; ++tries) {
        kill(child_, SIGKILL);
        std::this_thread::sleep_for(1ms);
        child_ = waitpid(child_, nullptr, WNOHANG) != 0 ? -1 : child_;
    }
}

/// False if the child is of no more use.
bool NvmlSource::ask(const std::string &identity, Samples &samples, const std::stop_token &stop) {
    if (send(socket_.get(), identity.data(), identity.size(), MSG_NOSIGNAL) < 0) {
        return false;
    }
    const Clock::time_point deadline = Clock::now() + nvml_patience;
    for (pollfd answer{socket_.get(), POLLIN, 0}; poll(&answer, 1, 100) <= 0;) {
        if (stop.stop_requested()) {
            return false;
        }
        if (Clock::now() > deadline) {
            print_message("NVML does not answer, so outsiders are neither charged nor held back; "
                          "see whether nvidia-smi hangs too, and what `dmesg` says");
            return false;
        }
    }
    Reply reply;
    if (recv(socket_.get(), &reply, sizeof reply, 0) > 0 &&
        reply.status == Reply::Status::sampled) {
        samples[identity] = {reply.window,
                             reply.shared_busy,
                             {reply.users.begin(), reply.users.begin() + reply.count}};
    }
    return reply.status != Reply::Status::not_started;
}

Samples NvmlSource::sample(const std::vector<std::string> &identities,
                           const std::stop_token &stop) {
    if (Clock::now() < retry_at_) {
        return {};
    }
    const bool had_users = has_users_;
    if (identities.empty() ||
        (!had_users && module_.check(Clock::now()) != NvidiaModule::Use::possible)) {
        end_child();
        return {};
    }
    Samples samples;
    if (!(socket_ || start_child()) || !std::ranges::all_of(identities, [&](const auto &one) {
            return ask(one, samples, stop);
        })) {
        end_child();
        module_.forget();
        retry_at_ = Clock::now() + back_off_.pause_after(Clock::now() - started_);
        started_ = retry_at_;
        return samples;
    }
    has_users_ =
        std::ranges::any_of(samples, [](const auto &one) { return !one.second.users.empty(); });
    if (!has_users_) {
        send(socket_.get(), shut_down_request.data(), shut_down_request.size(), MSG_NOSIGNAL);
    }
    if (had_users) {
        module_.forget();
    }
    return samples;
}

} // namespace hetsched::ctl::outsiders

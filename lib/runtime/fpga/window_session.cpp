// SPDX-License-Identifier: MIT
// The session for an FPGA with a register window. It reconfigures the FPGA unless that holds the
// image already, and no other user's data.
#include "runtime/fpga/record.hpp"
#include "runtime/fpga/session.hpp"
#include "runtime/fpga/user_marks.hpp"

namespace hetsched::detail {
namespace {

class WindowSession final : public FpgaSession {
  public:
    WindowSession(std::string_view unit, const BoardConfig &config, const fpga::Image &image)
        : FpgaSession(unit, config.name == simulator_name), config_(config), image_(image),
          board_(simulated ? open_simulator(config, image.name)
                           : open_uio_board(config, image.name)) {}

    Board *board() override { return board_.get(); }
    void synchronize() override {}
    void clean_up() noexcept override { board_->detach(); }

    void prepare() override {
        ImageRecord record(config_.record, config_.timeout);
        const auto wanted = ImageRecord::describe(image_.name, board_->image_file());
        // On the simulator, each run has registers of its own.
        const auto marks = simulated ? std::nullopt : std::optional(UserMarks(config_));
        const bool is_clean = !marks || !marks->another_user_came();
        // The record comes first, because reading from an empty FPGA can hang its bus.
        if (is_clean && is_trusted(record) && record.matches(wanted) && still_holds_image()) {
            note_match();
        } else {
            const auto start = std::chrono::steady_clock::now();
            record.clear();
            reconfigure(record.lock());
            record.write(wanted);
            if (marks) {
                marks->note_load();
            }
            note_reconfiguration(start);
        }
        record.unlock();
    }

  private:
    /// A user with no right to the board must not be able to make a task run on the wrong image.
    [[nodiscard]] bool is_trusted(const ImageRecord &record) const {
        return simulated || image_.signature || !record.anyone_can_write();
    }

    [[nodiscard]] bool has_signature() {
        const auto &signature = image_.signature;
        return !signature ||
               static_cast<fpga::Device *>(device())->read(signature->offset) == signature->value;
    }

    /// Someone may have loaded another image by hand, or removed the device with its overlay.
    bool still_holds_image() {
        try {
            board_->attach();
        } catch (const Error &) {
            return false;
        }
        return has_signature();
    }

    void reconfigure(int lock) {
        board_->detach();
        board_->reconfigure(lock);
        board_->attach();
        if (!has_signature()) {
            throw Error(Errc::device, name + " has loaded " + board_->image_file() +
                                          ", which lacks the signature that the task expects; "
                                          "install the image that goes with this program");
        }
    }

    const BoardConfig config_;
    const fpga::Image image_;
    const std::unique_ptr<Board> board_;
};

} // namespace

std::unique_ptr<Session> open_window_session(std::string_view unit, const BoardConfig &config,
                                             const fpga::Image &image) {
    if (image.name.empty()) {
        throw Error(Errc::no_unit, "it has a register window, and the task has only OpenCL "
                                   "binaries; run it on an OpenCL accelerator");
    }
    return std::make_unique<WindowSession>(unit, config, image);
}

} // namespace hetsched::detail

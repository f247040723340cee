// SPDX-License-Identifier: MIT
// Reads shared libraries, which may be damaged, and edits a copy of the shim.
#pragma once

#include "hetsched-ctl/cdi/hook/container.hpp"

#include <link.h>

#include <optional>

namespace hetsched::ctl::hook {

class Library {
  public:
    /// Nothing unless it is a shared library for this machine. The file must outlive the result.
    static std::optional<Library> from(const File &file);

    [[nodiscard]] std::vector<std::string> needed() const;
    /// Whether it looks for them in its own folder.
    [[nodiscard]] bool uses_origin() const;
    /// Whether a symbol, a version or a library has this name.
    [[nodiscard]] bool mentions(std::string_view name) const;

    /// The whole file, with the note that `original` has for NVIDIA's tools, and with `run_path` as
    /// an RPATH, which goes before LD_LIBRARY_PATH. Throws if the path that it replaces is shorter.
    [[nodiscard]] std::string copy(const std::string &run_path, const Library &original) const;

  private:
    using Section = ElfW(Shdr);

    explicit Library(const File &file) : file_(&file) {}

    [[nodiscard]] std::string contents(const Section &section) const;
    [[nodiscard]] std::string section_names() const;
    void append_note(std::string &image, Section note, const std::string &bytes) const;

    const File *file_;
    ElfW(Ehdr) header_{};
    std::vector<Section> sections_;
    std::vector<ElfW(Dyn)> dynamic_;
    ElfW(Off) dynamic_offset_ = 0;
    std::string strings_;
    ElfW(Off) strings_offset_ = 0;
};

} // namespace hetsched::ctl::hook

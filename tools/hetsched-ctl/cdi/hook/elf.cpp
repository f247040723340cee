// SPDX-License-Identifier: MIT
#include "hetsched-ctl/cdi/hook/elf.hpp"

#include <algorithm>
#include <climits>
#include <cstring>
#include <stdexcept>

extern "C" const ElfW(Ehdr) __ehdr_start;

namespace hetsched::ctl::hook {
namespace {

constexpr std::uint64_t largest_section = std::uint64_t{4} << 20;
constexpr std::size_t most_needed = 256;

/// From this, NVIDIA's hook decides whether an image's newer driver fits the kernel's module. That
/// hook may run after ours.
constexpr std::string_view compatibility_note = ".note.cuda.fwd_compatibility";

template <typename T> std::vector<T> as_array(const std::string &bytes) {
    std::vector<T> items(bytes.size() / sizeof(T));
    std::copy_n(bytes.data(), items.size() * sizeof(T), reinterpret_cast<char *>(items.data()));
    return items;
}

template <typename T> std::string_view as_bytes(const T *items, std::size_t count) {
    return {reinterpret_cast<const char *>(items), count * sizeof(T)};
}

std::string_view string_at(const std::string &table, std::uint64_t offset) {
    return offset < table.size() ? table.c_str() + offset : "";
}

} // namespace

std::optional<Library> Library::from(const File &file) {
    const auto headers = as_array<ElfW(Ehdr)>(file.read(0, sizeof header_));
    if (headers.empty() || headers[0].e_type != ET_DYN ||
        std::memcmp(headers[0].e_ident, __ehdr_start.e_ident, EI_VERSION) != 0 ||
        headers[0].e_machine != __ehdr_start.e_machine) {
        return std::nullopt;
    }
    Library library(file);
    library.header_ = headers[0];
    library.sections_ =
        as_array<Section>(file.read(headers[0].e_shoff, headers[0].e_shnum * sizeof(Section)));
    const auto dynamic = std::ranges::find(library.sections_, SHT_DYNAMIC, &Section::sh_type);
    if (dynamic != library.sections_.end() && dynamic->sh_link < library.sections_.size()) {
        library.dynamic_ = as_array<ElfW(Dyn)>(library.contents(*dynamic));
        library.dynamic_offset_ = dynamic->sh_offset;
        library.strings_ = library.contents(library.sections_[dynamic->sh_link]);
        library.strings_offset_ = library.sections_[dynamic->sh_link].sh_offset;
    }
    return library;
}

std::vector<std::string> Library::needed() const {
    std::vector<std::string> names;
    for (const ElfW(Dyn) & entry : dynamic_) {
        if (entry.d_tag == DT_NEEDED && names.size() < most_needed) {
            names.emplace_back(string_at(strings_, entry.d_un.d_val).substr(0, PATH_MAX));
        }
    }
    return names;
}

bool Library::uses_origin() const {
    return strings_.find("$ORIGIN") != std::string::npos;
}

bool Library::mentions(std::string_view name) const {
    return strings_.find(std::string(name) + '\0') != std::string::npos;
}

std::string Library::copy(const std::string &run_path, const Library &original) const {
    std::string image = file_->read(0, file_->status().st_size);
    std::vector<ElfW(Dyn)> dynamic = dynamic_;
    const auto entry = std::ranges::find_if(dynamic, [](const ElfW(Dyn) & each) {
        return each.d_tag == DT_RUNPATH || each.d_tag == DT_RPATH;
    });
    if (entry == dynamic.end() || string_at(strings_, entry->d_un.d_val).size() < run_path.size() ||
        std::ssize(image) != file_->status().st_size) {
        throw std::runtime_error("the shim has no RUNPATH with room for " + run_path);
    }
    image.replace(strings_offset_ + entry->d_un.d_val, run_path.size() + 1, run_path + '\0');
    entry->d_tag = DT_RPATH;
    const std::string_view entries = as_bytes(dynamic.data(), dynamic.size());
    image.replace(dynamic_offset_, entries.size(), entries);

    const std::string names = original.section_names();
    const auto note = std::ranges::find_if(original.sections_, [&](const Section &section) {
        return section.sh_type == SHT_NOTE &&
               string_at(names, section.sh_name) == compatibility_note;
    });
    if (note != original.sections_.end()) {
        append_note(image, *note, original.contents(*note));
    }
    return image;
}

std::string Library::contents(const Section &section) const {
    return file_->read(section.sh_offset, std::min(section.sh_size, largest_section));
}

std::string Library::section_names() const {
    return header_.e_shstrndx < sections_.size() ? contents(sections_[header_.e_shstrndx]) : "";
}

/// The note is not loaded, so it goes at the end, with new tables of names and sections.
void Library::append_note(std::string &image, Section note, const std::string &bytes) const {
    const auto append = [&](std::string_view part) {
        image.resize((image.size() + alignof(Section) - 1) / alignof(Section) * alignof(Section));
        image += part;
        return image.size() - part.size();
    };
    std::string names = section_names();
    note = {.sh_name = static_cast<ElfW(Word)>(names.size()),
            .sh_type = SHT_NOTE,
            .sh_flags = 0,
            .sh_addr = 0,
            .sh_offset = append(bytes),
            .sh_size = bytes.size(),
            .sh_link = 0,
            .sh_info = 0,
            .sh_addralign = note.sh_addralign,
            .sh_entsize = 0};
    names.append(compatibility_note).push_back('\0');

    std::vector<Section> sections = sections_;
    sections.at(header_.e_shstrndx).sh_offset = append(names);
    sections.at(header_.e_shstrndx).sh_size = names.size();
    sections.push_back(note);

    ElfW(Ehdr) header = header_;
    header.e_shnum = static_cast<ElfW(Half)>(sections.size());
    header.e_shoff = append(as_bytes(sections.data(), sections.size()));
    image.replace(0, sizeof header, as_bytes(&header, 1));
}

} // namespace hetsched::ctl::hook

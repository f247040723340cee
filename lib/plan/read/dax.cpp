// SPDX-License-Identifier: MIT
// Pegasus's abstract workflows, with the run times and sizes that its generator adds.
#include "plan/read/builder.hpp"

#include <pugixml.hpp>

namespace hetsched::plan::read {
namespace {

std::string_view local_name(pugi::xml_node node) {
    const std::string_view name = node.name();
    return name.substr(name.find(':') + 1);
}

class DaxReader : pugi::xml_tree_walker {
  public:
    explicit DaxReader(Source &source) : source_(source), builder_(source) {}

    Workload read() && {
        decode_as_declared();
        const auto parsed = document_.load_buffer(source_.text.data(), source_.text.size(),
                                                  pugi::parse_default, pugi::encoding_utf8);
        if (!parsed) {
            source_.fail(place(parsed.offset), "this is not valid XML: {}",
                         lowered(parsed.description()));
        }
        document_.traverse(*this);
        const pugi::xml_node root = document_.document_element();
        if (local_name(root) != "adag") {
            source_.fail(place(root), "this XML begins with {}; a Pegasus DAX begins with 'adag'",
                         cite(root.name()));
        }
        for (const pugi::xml_node job : root.children()) {
            if (const auto name = local_name(job);
                name == "job" || name == "dag" || name == "dax") {
                read_job(job);
            }
        }
        for (const pugi::xml_node child : root.children()) {
            if (local_name(child) == "child") {
                read_parents(child);
            }
        }
        return std::move(builder_).finish();
    }

  private:
    /// pugixml could convert Latin-1 as it parses, but its offsets would then not be into our text.
    void decode_as_declared() {
        const std::string_view declaration = source_.text.substr(0, source_.text.find('>') + 1);
        if (!source_.has_byte_order_mark &&
            document_.load_buffer(declaration.data(), declaration.size()).encoding ==
                pugi::encoding_latin1) {
            source_.decode("ISO-8859-1");
        }
    }

    bool for_each(pugi::xml_node &node) override {
        if (static_cast<std::size_t>(depth()) >= limits::nesting) {
            source_.fail(place(node), "it is nested too deeply; the limit is {} levels",
                         limits::nesting);
        }
        return true;
    }

    [[nodiscard]] Place place(std::ptrdiff_t offset) const {
        return offset < 0
                   ? nullptr
                   : source_.text.data() + std::min<std::size_t>(offset, source_.text.size());
    }
    [[nodiscard]] Place place(pugi::xml_node node) const { return place(node.offset_debug()); }

    [[nodiscard]] std::string_view required(pugi::xml_node node, const char *attribute) const {
        if (node.attribute(attribute).empty()) {
            source_.fail(place(node), "this {} has no '{}'; add it", cite(node.name()), attribute);
        }
        return node.attribute(attribute).value();
    }

    template <typename What>
    double amount(pugi::xml_node node, std::string_view text, What what) const {
        // The program that wrote the file may have used its locale's decimal comma.
        return source_.amount(place(node), to_lone_number(text), text, what);
    }

    void read_job(pugi::xml_node job) {
        const std::string_view id = required(job, "id");
        const pugi::xml_node profile = job.find_child_by_attribute("key", "runtime");
        const bool in_profile = job.attribute("runtime").empty() && !profile.empty();
        const double time =
            amount(job, in_profile ? profile.child_value() : required(job, "runtime"),
                   [&] { return "the run time of task " + cite(id); });
        const TaskId task = builder_.add_task(place(job), id, time);
        for (const pugi::xml_node uses : job.children()) {
            if (local_name(uses) != "uses") {
                continue;
            }
            const std::string_view file =
                required(uses, uses.attribute("name").empty() ? "file" : "name");
            const std::string_view link = uses.attribute("link").value();
            const double bytes = amount(uses, uses.attribute("size").as_string("0"),
                                        [&] { return "the size of file " + cite(file); });
            if (link == "input" || link == "inout") {
                builder_.add_file(task, file, bytes, false);
            }
            if (link == "output" || link == "inout") {
                builder_.add_file(task, file, bytes, true);
            }
        }
    }

    void read_parents(pugi::xml_node child) {
        const TaskId to = builder_.task(place(child), required(child, "ref"));
        for (const pugi::xml_node parent : child.children()) {
            if (local_name(parent) == "parent") {
                builder_.add_edge(place(parent),
                                  builder_.task(place(parent), required(parent, "ref")), to, 0);
            }
        }
    }

    Source &source_;
    pugi::xml_document document_;
    Builder builder_;
};

} // namespace

Workload read_dax(Source &source) {
    return DaxReader(source).read();
}

} // namespace hetsched::plan::read

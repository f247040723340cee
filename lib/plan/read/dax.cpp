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

bool is_job(pugi::xml_node node) {
    return is_one_of(local_name(node), {"job", "dag", "dax"});
}

std::optional<std::string_view> run_time(pugi::xml_node job) {
    if (!job.attribute("runtime").empty()) {
        return job.attribute("runtime").value();
    }
    const pugi::xml_node profile = job.find_child_by_attribute("key", "runtime");
    return profile.empty() ? std::nullopt : std::optional<std::string_view>(profile.child_value());
}

class DaxReader : pugi::xml_tree_walker {
  public:
    explicit DaxReader(Source &source) : source_(source), builder_(source) {}

    Workload read() && {
        decode_as_declared();
        const auto parsed = document_.load_buffer(source_.text.data(), source_.text.size(),
                                                  pugi::parse_default, pugi::encoding_utf8);
        if (parsed.status == pugi::status_out_of_memory) {
            throw std::bad_alloc();
        }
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
        const bool timed =
            !root.find_child([](pugi::xml_node job) { return is_job(job) && run_time(job); })
                 .empty();
        for (const pugi::xml_node job : root.children()) {
            if (is_job(job)) {
                read_job(job, timed);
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
        if (!source_.is_unicode &&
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

    std::optional<double> number(pugi::xml_node node, std::string_view text) {
        // The program that wrote the file may have used its locale's decimal comma.
        return source_.number(text, [&] { return place(node); });
    }

    TaskId add_timed_task(pugi::xml_node job, std::string_view id) {
        const auto given = run_time(job);
        const std::string_view text = given ? *given : required(job, "runtime");
        return builder_.add_task(place(job), id,
                                 source_.amount(place(job), number(job, text), text, [&] {
                                     return "the run time of task " + cite(id);
                                 }));
    }

    void read_job(pugi::xml_node job, bool timed) {
        const std::string_view id = required(job, "id");
        const TaskId task =
            timed ? add_timed_task(job, id) : builder_.add_untimed_task(place(job), id);
        for (const pugi::xml_node uses : job.children()) {
            if (local_name(uses) != "uses") {
                continue;
            }
            const std::string_view file =
                required(uses, uses.attribute("name").empty() ? "file" : "name");
            const std::string_view link = uses.attribute("link").value();
            const std::string_view size = uses.attribute("size").as_string("0");
            const double bytes =
                source_.amount(place(uses), Builder::size_or_zero(number(uses, size)), size,
                               [&] { return "the size of file " + cite(file); });
            if (is_one_of(link, {"input", "inout"})) {
                builder_.files.add(task, file, bytes, false);
            }
            if (is_one_of(link, {"output", "inout"})) {
                builder_.files.add(task, file, bytes, true);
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

// SPDX-License-Identifier: MIT
// Graphviz's language. `Weight` is a time; `size`, as in SimGrid, is a task's work or an edge's
// bytes. Any other attribute, such as a schedule, is ignored.
#include "plan/read/builder.hpp"
#include "plan/read/dot_scan.hpp"

#include <graphviz/cgraph.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <deque>
#include <memory>
#include <mutex>

namespace hetsched::plan::read {
namespace {

// cgraph's parser and its error handler are global.
std::mutex parser_lock;
std::string parser_errors;

std::size_t spare_bytes; ///< what must remain for the allocations that cgraph makes directly

/// cgraph carries on with a null pointer when memory runs out, so throw shortly before it does.
void check_memory(std::size_t wanted) {
    constexpr std::size_t interval = 1 << 20;
    static std::size_t unchecked = 0;
    if ((unchecked += wanted) < interval) {
        return;
    }
    unchecked = 0;
    const std::size_t size = wanted + spare_bytes + 16 * interval;
    void *room = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) {
        throw std::bad_alloc();
    }
    munmap(room, size);
}

/// Versions of Graphviz without these hooks exit with a message of their own.
void watch_memory(auto &discipline) {
    if constexpr (requires { discipline.mem; }) {
        static const auto plain = *discipline.mem;
        static auto watched = plain;
        watched.alloc = [](void *state, std::size_t size) {
            check_memory(size);
            return plain.alloc(state, size);
        };
        watched.resize = [](void *state, void *old, std::size_t old_size, std::size_t size) {
            check_memory(size);
            return plain.resize(state, old, old_size, size);
        };
        discipline.mem = &watched;
    }
}

class DotReader {
  public:
    explicit DotReader(Source &source) : source_(source), builder_(source) {}

    Workload read() && {
        const std::scoped_lock lock(parser_lock);
        Graph graph = parse();
        if (!source_.is_unicode && declares_latin1(graph.get())) {
            source_.decode("ISO-8859-1");
            graph = parse();
        }
        if (agisdirected(graph.get()) == 0) {
            source_.fail(nullptr, "its edges have no direction; write a digraph, with ->");
        }
        if (any_node_has(graph.get(), "weight") || any_node_has(graph.get(), "size")) {
            read_tasks(graph.get());
        } else {
            read_untimed_tasks(graph.get());
        }
        read_edges(graph.get());
        return std::move(builder_).finish();
    }

  private:
    using Graph = std::unique_ptr<Agraph_t, int (*)(Agraph_t *)>;

    /// cgraph's read callback.
    static int feed(void *channel, char *buffer, int size) {
        auto &rest = *static_cast<std::string_view *>(channel);
        const std::size_t count = rest.copy(buffer, size);
        rest.remove_prefix(count);
        return static_cast<int>(count);
    }

    Graph parse() {
        scan_ = scan_dot(source_);
        std::string_view rest = scan_.text;
        static Agiodisc_t input{feed, AgIoDisc.putstr, AgIoDisc.flush};
        // A copy of the default, since the members differ between versions. The graph points to it.
        static Agdisc_t discipline = AgDefaultDisc;
        discipline.io = &input;
        watch_memory(discipline);
        spare_bytes = 2 * rest.size();
#ifdef __SANITIZE_ADDRESS__
        const __lsan::ScopedDisabler unchecked; // cgraph leaks memory at a syntax error
#endif
        const auto handler = agseterrf([](char *text) {
            parser_errors += text;
            return 0;
        });
        // Before Graphviz 13, the parser keeps its line number and its buffer from one graph to the
        // next. agmemread() resets the first, and reading to the end empties the second.
        agmemread("");
        parser_errors.clear();
        Graph graph(agread(&rest, &discipline), agclose);
        while (graph && Graph(agread(&rest, &discipline), agclose)) {
        }
        agseterrf(handler);
        if (!graph || !parser_errors.empty()) {
            refuse_syntax(parser_errors);
        }
        return graph;
    }

    [[noreturn]] void refuse_syntax(std::string_view message) const {
        message = take_line(message);
        message.remove_prefix(message.find(": ") != message.npos ? message.find(": ") + 2 : 0);
        Place place = nullptr;
        if (const std::size_t at = message.find("line "); at != message.npos) {
            std::string_view number = message.substr(at + 5);
            std::string_view rest = source_.text;
            for (std::size_t line = to_count(take_token(number)).value_or(1);
                 line > 1 && !rest.empty(); --line) {
                take_line(rest);
            }
            place = rest.data();
        }
        source_.fail(place, "this is not valid DOT: {}", cite(message));
    }

    [[nodiscard]] Place place(Agnode_t *node) const {
        const auto found = scan_.places.find(agnameof(node));
        return found != scan_.places.end() ? found->second : nullptr;
    }

    /// Where an edge is written, if it is written plainly.
    [[nodiscard]] Place place(Agedge_t *edge) const {
        const auto is = [](std::string_view token, const std::string &name) {
            return token == name || token == '"' + name + '"';
        };
        const std::string from = agnameof(agtail(edge));
        const std::string to = agnameof(aghead(edge));
        for (std::string_view rest = source_.text; !rest.empty();) {
            const std::string_view token = take_token(rest);
            std::string_view ahead = rest;
            if (is(token, from) && take_token(ahead) == "->" && is(take_token(ahead), to)) {
                return token.data();
            }
        }
        return place(agtail(edge));
    }

    /// The attributes with that name, ignoring case.
    static std::vector<Agsym_t *> attributes(Agraph_t *graph, int kind, std::string_view name) {
        std::vector<Agsym_t *> found;
        for (Agsym_t *one = agnxtattr(graph, kind, nullptr); one != nullptr;
             one = agnxtattr(graph, kind, one)) {
            if (lowered(one->name) == name) {
                found.push_back(one);
            }
        }
        return found;
    }

    /// Graphviz has these names for Latin-1.
    static bool declares_latin1(Agraph_t *graph) {
        return std::ranges::any_of(attributes(graph, AGRAPH, "charset"), [&](Agsym_t *charset) {
            return is_one_of(agxget(graph, charset), {"latin1", "latin-1", "l1", "iso-8859-1",
                                                      "iso_8859-1", "iso8859-1", "iso-ir-100"});
        });
    }

    template <typename Object, typename What>
    std::optional<double> amount(Object *object, const std::vector<Agsym_t *> &names, What what,
                                 bool is_data = false) const {
        for (Agsym_t *name : names) {
            if (const std::string_view text = agxget(object, name); !text.empty()) {
                auto value = source_.number(text, [&] { return place(object); });
                value = is_data ? Builder::size_or_zero(value) : value;
                const bool good = value && *value >= 0 && *value <= limits::time;
                return source_.amount(good ? nullptr : place(object), value, text, what);
            }
        }
        return std::nullopt;
    }

    static bool any_node_has(Agraph_t *graph, std::string_view attribute) {
        for (Agsym_t *name : attributes(graph, AGNODE, attribute)) {
            for (Agnode_t *node = agfstnode(graph); node != nullptr;
                 node = agnxtnode(graph, node)) {
                if (*agxget(node, name) != '\0') {
                    return true;
                }
            }
        }
        return false;
    }

    /// For a drawing of dependencies, as Snakemake and Airflow make.
    void read_untimed_tasks(Agraph_t *graph) {
        for (const char *other : {"time", "runtime", "duration", "cost", "work"}) {
            if (any_node_has(graph, other)) {
                source_.fail(nullptr, "its tasks have a '{}', which is not read; call it Weight",
                             other);
            }
        }
        for (Agnode_t *node = agfstnode(graph); node != nullptr; node = agnxtnode(graph, node)) {
            builder_.add_untimed_task(place(node), names_.emplace_back(agnameof(node)));
        }
    }

    void read_tasks(Agraph_t *graph) {
        const auto weights = attributes(graph, AGNODE, "weight");
        const auto sizes = attributes(graph, AGNODE, "size");
        for (Agnode_t *node = agfstnode(graph); node != nullptr; node = agnxtnode(graph, node)) {
            const std::string_view name = names_.emplace_back(agnameof(node));
            const auto what = [&] { return "the time of task " + cite(name); };
            std::optional<double> time = amount(node, weights, what);
            time = time ? time : amount(node, sizes, what);
            if (!time && (sizes.empty() || (name != "root" && name != "end"))) {
                source_.fail(place(node),
                             "unknown task {}, which has no time; give it a Weight or a size, or "
                             "correct the name",
                             cite(name));
            }
            builder_.add_task(place(node), name, time.value_or(0));
        }
    }

    void read_edges(Agraph_t *graph) {
        const auto weights = attributes(graph, AGEDGE, "weight");
        const auto sizes = attributes(graph, AGEDGE, "size");
        TaskId from = 0;
        for (Agnode_t *node = agfstnode(graph); node != nullptr;
             node = agnxtnode(graph, node), ++from) {
            for (Agedge_t *edge = agfstout(graph, node); edge != nullptr;
                 edge = agnxtout(graph, edge)) {
                const TaskId to = builder_.task(nullptr, agnameof(aghead(edge)));
                const auto what = [&] {
                    return fmt::format("the transfer from {} to {}", cite(names_[from]),
                                       cite(names_[to]));
                };
                const std::optional<double> time = amount(edge, weights, what);
                builder_.add_edge(
                    nullptr, from, to,
                    time ? *time
                         : builder_.transfer(nullptr, amount(edge, sizes, what, true).value_or(0)));
            }
        }
    }

    Source &source_;
    std::deque<std::string> names_;
    Builder builder_;
    DotScan scan_;
};

} // namespace

bool looks_like_dot(std::string_view text) {
    std::string word = lowered(take_token(text));
    word = word == "strict" ? lowered(take_token(text)) : word;
    const std::string_view next = take_token(text);
    // A table's title may begin with "Graph" too, so that word needs a brace after it.
    return word == "digraph" || (word == "graph" && (next == "{" || take_token(text) == "{"));
}

Workload read_dot(Source &source) {
    return DotReader(source).read();
}

} // namespace hetsched::plan::read

// SPDX-License-Identifier: MIT
#include "plan/read/json_tree.hpp"

#include <nlohmann/json.hpp>

namespace hetsched::plan::read {
namespace {

/// An iterator over the text that exposes the parser's position, which SAX events do not give.
struct Cursor {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char *;
    using reference = const char &;

    const char **at;

    reference operator*() const { return **at; }
    Cursor &operator++() {
        ++*at;
        return *this;
    }
    bool operator==(const Cursor &other) const { return *at == *other.at; }
};

} // namespace

class JsonTree::SaxHandler {
  public:
    explicit SaxHandler(JsonTree &tree) : tree_(tree), at_(tree.source_.text.data()) {}

    void parse() {
        const char *end = at_ + tree_.source_.text.size();
        nlohmann::json::sax_parse(Cursor{&at_}, Cursor{&end}, this,
                                  nlohmann::json::input_format_t::json, true, true);
    }

    bool null() { return add(Type::null, "null"); }
    bool boolean(bool value) { return add(Type::boolean, value ? "true" : "false"); }
    bool number_integer(std::int64_t value) {
        return add(Type::number, std::to_string(value), static_cast<double>(value));
    }
    bool number_unsigned(std::uint64_t value) {
        return add(Type::number, std::to_string(value), static_cast<double>(value));
    }
    bool number_float(double value, const std::string &text) {
        return add(Type::number, text, value);
    }
    bool string(const std::string &text) { return add(Type::string, text); }
    static bool binary(const nlohmann::json::binary_t &) { return false; }
    bool start_object(std::size_t) { return open(Type::object); }
    bool start_array(std::size_t) { return open(Type::array); }
    bool end_object() { return close(); }
    bool end_array() { return close(); }

    bool key(const std::string &key) {
        tree_.strings_ += key;
        key_size_ = static_cast<std::uint32_t>(key.size());
        return true;
    }

    bool parse_error(std::size_t, const std::string &token,
                     const nlohmann::json::exception &error) {
        if (const auto value = to_number(token); value && !std::isfinite(*value)) {
            tree_.source_.refuse_amount(at_ - 1, value, token, "a value");
        }
        std::string_view reason = error.what();
        reason.remove_prefix(reason.find(" - ") != reason.npos ? reason.find(" - ") + 3 : 0);
        const std::string_view text = tree_.source_.text;
        const std::size_t at = at_ - 1 - text.data();
        const std::size_t line_start = text.find_last_of("\r\n", at > 0 ? at - 1 : 0) + 1;
        std::string_view near =
            text.substr(std::max(line_start, at - std::min<std::size_t>(at, 20)), 40);
        tree_.source_.fail(at_ - 1, "this is not valid JSON in column {}, near {}: {}",
                           at + 1 - line_start, cite(trimmed(take_line(near))),
                           reason.substr(0, reason.find("; last read")));
    }

  private:
    bool add(Type type, std::string_view text, double number = 0) {
        tree_.nodes_.push_back(
            {number, static_cast<std::uint32_t>(at_ - 1 - tree_.source_.text.data()),
             static_cast<std::uint32_t>(tree_.nodes_.size() + 1),
             static_cast<std::uint32_t>(tree_.strings_.size() - key_size_),
             std::exchange(key_size_, 0), static_cast<std::uint32_t>(text.size()), type});
        tree_.strings_ += text;
        return true;
    }

    bool open(Type type) {
        if (open_.size() == limits::nesting) {
            tree_.source_.fail(at_ - 1, "it is nested too deeply; the limit is {} levels",
                               limits::nesting);
        }
        open_.push_back(tree_.nodes_.size());
        return add(type, "");
    }

    bool close() {
        tree_.nodes_[open_.back()].end = static_cast<std::uint32_t>(tree_.nodes_.size());
        open_.pop_back();
        return true;
    }

    JsonTree &tree_;
    const char *at_;
    std::uint32_t key_size_ = 0;
    std::vector<std::size_t> open_;
};

JsonTree::JsonTree(const Source &source) : source_(source) {
    SaxHandler(*this).parse();
}

JsonTree::Value JsonTree::root() const {
    return {*this, 0};
}

std::string_view JsonTree::Value::key() const {
    return std::string_view(tree_->strings_).substr(node().text, node().key_size);
}

std::string_view JsonTree::Value::written() const {
    if (type() == Type::array || type() == Type::object) {
        return type() == Type::array ? "[...]" : "{...}";
    }
    return std::string_view(tree_->strings_)
        .substr(node().text + node().key_size, node().text_size);
}

void JsonTree::Value::expected(const char *what) const {
    tree_->source_.fail(place(), "{} should be {}, not {}", key().empty() ? "this" : cite(key()),
                        what, cite(written()));
}

std::string_view JsonTree::Value::name() const {
    if (type() != Type::string && type() != Type::number) {
        expected("a name");
    }
    return written();
}

std::optional<double> JsonTree::Value::number() const {
    if (type() == Type::string && written().find(',') == std::string_view::npos) {
        return to_number(written());
    }
    return type() == Type::number ? std::optional(node().number) : std::nullopt;
}

JsonTree::Value::Children JsonTree::Value::items() const {
    if (type() != Type::array) {
        expected("a list");
    }
    return {{*tree_, index_ + 1}, {*tree_, node().end}};
}

JsonTree::Value::Children JsonTree::Value::members() const {
    if (type() != Type::object) {
        expected("an object");
    }
    return {{*tree_, index_ + 1}, {*tree_, node().end}};
}

std::optional<JsonTree::Value> JsonTree::Value::find(std::string_view key) const {
    std::optional<Value> found;
    for (const Value member : members()) {
        if (member.key() == key && member.type() != Type::null) {
            if (found) {
                tree_->source_.fail(member.place(), "duplicate key {}; keep one", cite(key));
            }
            found = member;
        }
    }
    return found;
}

JsonTree::Value JsonTree::Value::at(std::string_view key) const {
    const auto found = find(key);
    if (!found) {
        tree_->source_.fail(place(), "the object that begins here has no {}; add it", cite(key));
    }
    return *found;
}

JsonTree::Value::Children JsonTree::Value::items(std::string_view key) const {
    const auto found = find(key);
    return found ? found->items() : Children{*this, *this};
}

} // namespace hetsched::plan::read

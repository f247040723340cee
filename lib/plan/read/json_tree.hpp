// SPDX-License-Identifier: MIT
#pragma once

#include "plan/read/source.hpp"

#include <deque>

namespace hetsched::plan::read {

/// A parsed JSON file that knows where each value was written. nlohmann::json parses it, but its
/// own tree keeps no places for messages, and makes planning a large file take twice the memory and
/// over 1.5 times as long (its 3.11 linked in place of this, on files of 36 to 369 MB).
class JsonTree {
  public:
    enum class Type : std::uint8_t { null, boolean, number, string, array, object };
    class Value;

    /// Fails for bad syntax and for deep nesting. Comments are allowed.
    explicit JsonTree(const Source &source);

    [[nodiscard]] Value root() const;

  private:
    class SaxHandler;

    /// Values in the file's order: a container's children follow it.
    struct Node {
        double number = 0;
        std::uint32_t offset = 0; ///< in the file
        std::uint32_t end = 0;    ///< the index after its last descendant
        std::uint32_t text = 0;   ///< in `strings_`: its key, then its own text
        std::uint32_t key_size = 0;
        std::uint32_t text_size = 0;
        Type type = Type::null;
    };

    const Source &source_;
    std::deque<Node> nodes_;
    std::string strings_;
};

/// A handle for one value in the tree. Each accessor fails, with the place, where the value is not
/// what it asks for. A value is also the iterator over its siblings.
class JsonTree::Value {
  public:
    Value(const JsonTree &tree, std::uint32_t index) : tree_(&tree), index_(index) {}

    struct Children;

    [[nodiscard]] Type type() const { return node().type; }
    [[nodiscard]] Place place() const { return tree_->source_.text.data() + node().offset; }
    [[nodiscard]] std::string_view key() const;

    /// A string, or a number as it was written.
    [[nodiscard]] std::string_view name() const;

    /// A number, or a string that holds one.
    [[nodiscard]] std::optional<double> number() const;

    template <typename What> [[nodiscard]] double amount(What what) const {
        return tree_->source_.amount(place(), number(), written(), what);
    }

    [[nodiscard]] Children items() const;
    [[nodiscard]] Children members() const;

    /// A member that is null counts as missing. One that is there twice fails.
    [[nodiscard]] std::optional<Value> find(std::string_view key) const;
    [[nodiscard]] Value at(std::string_view key) const;

    /// A member's items; empty if the member is missing.
    [[nodiscard]] Children items(std::string_view key) const;

    /// The value as written in the file, for a message.
    [[nodiscard]] std::string_view written() const;

    Value operator*() const { return *this; }
    void operator++() { index_ = node().end; }
    bool operator==(const Value &) const = default;

  private:
    [[nodiscard]] const Node &node() const { return tree_->nodes_[index_]; }
    [[noreturn]] void expected(const char *what) const;

    const JsonTree *tree_;
    std::uint32_t index_;
};

struct JsonTree::Value::Children {
    Value first;
    Value past;

    [[nodiscard]] Value begin() const { return first; }
    [[nodiscard]] Value end() const { return past; }
};

} // namespace hetsched::plan::read

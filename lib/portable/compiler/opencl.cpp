// SPDX-License-Identifier: MIT
#include "opencl.hpp"

#include "overflow.hpp"

#include <fmt/core.h>

#include <set>

namespace hetsched::clc {
namespace {

using fmt::format;

std::string opencl_name(const Type &type) {
    return type.name == "hs_char" ? "char" : type.name;
}

std::string division_functions(const Type &type) {
    const Type &lane = type.lane();
    const std::string overflows =
        lane.is_signed ? format(" | ((a == ({0})(({1})(1UL << {2}))) & (b == ({0})(-1)))",
                                type.name, opencl_name(lane), 8 * lane.bytes - 1)
                       : "";
    return format(
        "{0} hs_divisor_{0}({0} b, {0} a) {{ return (b == ({0})(0)){1} ? ({0})(1) : b; }}\n"
        "{0} hs_quotient_{0}({0} a, {0} b) {{ return a / hs_divisor_{0}(b, a); }}\n"
        "{0} hs_remainder_{0}({0} a, {0} b) {{ return a % hs_divisor_{0}(b, a); }}\n",
        type.name, overflows);
}

class OpenClEditor {
  public:
    OpenClEditor(const Source &source, const Tree &tree) : source_(source) {
        for (const Mention &mention : tree.mentions) {
            pass_item(mention);
        }
        for (const Span span : tree.omitted) {
            replace(span, "");
        }
        for (const auto &[name, function] : tree.substitutes) {
            replace(name, function.name);
            definitions_.insert(function.definition);
        }
        for (const Function &function : tree.functions) {
            if (function.body != nullptr) {
                edit(function);
            }
        }
    }

    std::string print() {
        std::string out = source_.contracts ? "" : "#pragma OPENCL FP_CONTRACT OFF\n";
        out += "#ifdef __clang__\n";
        for (const char *warning : tolerated) {
            out += format("#pragma clang diagnostic ignored \"-W{}\"\n", warning);
        }
        out += "#endif\n";
        for (const auto &[name, type] : divided_) {
            out += division_functions(*type);
        }
        for (const std::string &definition : definitions_) {
            out += definition;
        }
        return out + cut({source_.start, static_cast<unsigned>(source_.text.size())});
    }

  private:
    struct Edit {
        unsigned end;
        std::string text;
    };

    [[nodiscard]] std::string original(Span span) const {
        return source_.text.substr(span.begin, span.end - span.begin);
    }

    /// Returns the span's text with the edits within it, and forgets those.
    std::string cut(Span span) {
        std::string out;
        for (auto at = edits_.lower_bound(span.begin); at != edits_.end() && at->first < span.end;
             at = edits_.erase(at)) {
            out += original({span.begin, at->first}) + at->second.text;
            span.begin = at->second.end;
        }
        return out + original(span);
    }

    /// Discards any edits within the span. The spaces keep the text apart from its neighbours.
    void replace(Span span, const std::string &text) {
        cut(span);
        edits_[span.begin] = {span.end, ' ' + text + ' '};
    }

    void pass_item(const Mention &mention) {
        const Function *function = mention.function;
        if (function == nullptr) {
            replace(mention.name, "hs_" + original(mention.name));
        } else if (!function->is_kernel) {
            replace(mention.name, function->unique_name()); // a driver may have the user's name
        }
        replace({mention.inside.begin - 1,
                 mention.is_empty ? mention.inside.end : mention.inside.begin},
                format("({}hs_item{}", mention.declares ? "hs_item_type " : "",
                       mention.is_empty ? "" : ","));
    }

    void edit(const Function &function) {
        temporaries_.clear();
        // An operand that wraps can stay unsigned, so that a long sum nests no parentheses.
        std::set<const Expression *> within_wrap;
        for (const Expression *e : function.expressions) {
            if (e->kind == Expression::binary && must_wrap(*e)) {
                within_wrap.insert(e->operands.begin(), e->operands.end());
            }
        }
        for (const Expression *e : function.expressions) {
            if (must_wrap(*e)) {
                wrap(*e, within_wrap.contains(e));
            } else if (may_trap(*e)) {
                divide(*e);
            }
        }
        for (const Statement *loop : function.loops) {
            if (const unsigned at = loop->span.begin; loop->unroll) {
                edits_[at] = {at, format("\n#pragma unroll {}\n#line {}\n",
                                         *loop->unroll == 0 ? "" : std::to_string(*loop->unroll),
                                         loop->place.line)};
            }
        }
        const unsigned open = function.body->span.begin;
        replace({open, open + (source_.text[open] == '{' ? 1 : 2)},
                '{' + temporaries_ + (function.is_kernel ? "if (hs_item.s3) return;" : ""));
    }

    void wrap(const Expression &e, bool stays_unsigned) {
        const std::string &type = e.operands.back()->type->name;
        const std::string first = cut(e[0].outer);
        if (e.kind == Expression::unary) {
            replace(e.span, format("({0})(-(u{0})({1}))", type, first));
        } else if (e.is_postfix) {
            replace(e.span, format("(({0})(({1} {2}= (u{0})1) {3} (u{0})1))", type, first, e.text,
                                   e.text == "+" ? '-' : '+'));
        } else if (e.is_step) {
            replace(e.span, format("({} {}= (u{})1)", first, e.text, type));
        } else {
            const std::string text =
                format("{}{}(u{})({})", first, original({e[0].outer.end, e[1].outer.begin}), type,
                       cut(e[1].outer));
            const bool bare = stays_unsigned || e.kind == Expression::assign;
            replace(e.span, bare ? text : format("({})({})", type, text));
        }
    }

    void divide(const Expression &e) {
        const Type &type = *e[1].type;
        divided_[type.name] = &type;
        const std::string right = format("({})({})", type.name, cut(e[1].outer));
        if (e.kind == Expression::binary) {
            replace(e.span,
                    format("hs_{}_{}(({})({}), {})", e.text == "/" ? "quotient" : "remainder",
                           type.name, type.name, cut(e[0].outer), right));
            return;
        }
        const auto assignment = [&](const std::string &left, const std::string &divisor,
                                    const std::string &dividend) {
            return format("{} {}= hs_divisor_{}({}, {})", left, e.text, type.name, divisor,
                          dividend);
        };
        if (!type.is_signed || e.type->bytes < type.bytes) {
            replace(e.span, assignment(cut(e[0].outer), right, "0"));
        } else if (!e[0].has_effects) {
            const std::string left = cut(e[0].outer);
            replace(e.span, assignment(left, right, left));
        } else {
            const std::string divisor = format("hs_divisor{}", ++temporary_count_);
            temporaries_ += format("{} {};", type.name, divisor);
            const auto [find, left] = evaluate_once(e[0]);
            replace(e.span, format("({} = {}, {}, {})", divisor, right, find,
                                   assignment(left, divisor, left)));
        }
    }

    /// Returns an expression that finds the object, and one that then names it without effects.
    std::pair<std::string, std::string> evaluate_once(const Expression &target) {
        const Expression &object = target.kind == Expression::swizzle ? target[0] : target;
        const bool by_arrow = object.span.end == 0;
        const Space space = by_arrow ? target.space : object.space;
        const std::string type = format("volatile {} {} *",
                                        space == Space::global  ? "global"
                                        : space == Space::local ? "local"
                                                                : "private",
                                        opencl_name(*object.type));
        const std::string pointer = format("hs_dividend{}", temporary_count_);
        temporaries_ += type + pointer + ';';
        std::string named = "(*" + pointer + ')';
        if (target.kind == Expression::swizzle) {
            named += ".s";
            for (const unsigned lane : target.lanes) {
                named += format("{:x}", lane);
            }
        }
        return {format("{} = ({}){}({})", pointer, type, by_arrow ? "" : "&", cut(object.outer)),
                named};
    }

    const Source &source_;
    std::map<unsigned, Edit> edits_; ///< by where each begins; they do not overlap
    std::map<std::string, const Type *> divided_;
    std::set<std::string> definitions_;
    std::string temporaries_;
    unsigned temporary_count_ = 0;
};

} // namespace

std::string for_opencl(const Source &source, const Tree &tree) {
    return OpenClEditor(source, tree).print();
}

} // namespace hetsched::clc

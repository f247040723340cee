// SPDX-License-Identifier: MIT
// A recursive-descent parser for C's declarations and statements.
#include "syntax.hpp"

#include <algorithm>

namespace hetsched::clc {
namespace {

constexpr std::string_view qualifiers = "const volatile restrict global local constant private";
constexpr std::string_view storage_classes = "typedef static extern inline kernel register";
constexpr std::string_view other_types = "void bool signed unsigned size_t ptrdiff_t";
constexpr unsigned max_depth = 1000;

class Parser {
  public:
    explicit Parser(Syntax &syntax) : s_(syntax) {}

    void file() {
        while (here().kind != Token::end) {
            if (!accept(";")) {
                declaration(s_.globals, s_.source.tokens.size());
            }
        }
    }

  private:
    [[nodiscard]] const Token &here() const { return s_[at_]; }

    bool accept(std::string_view spellings) {
        const bool found = here().among(spellings);
        at_ += found ? 1 : 0;
        return found;
    }

    void expect(const std::string &spelling) {
        if (!accept(spelling)) {
            throw CompileError(here(), "expected '" + spelling + "' before '" + here().text + "'");
        }
    }

    [[nodiscard]] Variable *look_up(Index token) const {
        const auto found = std::find_if(visible_.rbegin(), visible_.rend(), [&](const auto *one) {
            return s_[one->name].text == s_[token].text;
        });
        return found == visible_.rend() ? nullptr : *found;
    }

    [[nodiscard]] bool at_typedef_name() const {
        const Variable *found = here().kind == Token::word ? look_up(at_) : nullptr;
        return found != nullptr && found->is_type;
    }

    [[nodiscard]] bool at_builtin_type() const {
        return here().among(other_types) || lanes_of(here().text) != 0;
    }

    [[nodiscard]] bool at_declaration() const {
        return here().among(qualifiers) || here().among(storage_classes) || at_builtin_type() ||
               here().among("struct union enum") || at_typedef_name();
    }

    void tagged_type() {
        const bool is_enum = s_[at_++].is("enum");
        at_ += here().kind == Token::word ? 1 : 0;
        if (!here().is("{")) {
            return;
        }
        if (function_ != nullptr) {
            function_->declares_types = true;
        }
        const Index close = s_[at_++].partner;
        const std::size_t outer = visible_.size();
        while (!is_enum && at_ < close) {
            declaration(s_.members, close);
            visible_.resize(outer);
        }
        at_ = close + 1;
    }

    Span specifiers() {
        const Index begin = at_;
        bool typed = false;
        for (;;) {
            if (here().among("struct union enum")) {
                tagged_type();
            } else if (!typed && at_typedef_name()) {
                s_.meaning[at_] = look_up(at_);
                ++at_;
            } else if (at_builtin_type() &&
                       !(typed && here().text.starts_with('u') && !here().is("unsigned"))) {
                ++at_; // but in `typedef unsigned int uint`, the last word is the name
            } else if (accept(qualifiers) || accept(storage_classes)) {
                continue;
            } else if (typed) {
                return {begin, at_};
            } else {
                throw CompileError(here(),
                                   "'" + here().text + "' is not a type of the portable subset");
            }
            typed = true;
        }
    }

    Variable &declarator(Span type) {
        Variable &variable = s_.storage.emplace_back();
        variable.specifiers = type;
        variable.is_type = s_.find(type, "typedef") != 0;
        variable.declarator.begin = at_;
        const bool bracketed = accept("(");
        while (accept("*")) {
            ++variable.pointers;
            while (accept(qualifiers)) {
            }
        }
        if (here().kind == Token::word) {
            variable.name = at_++;
        }
        if (bracketed) {
            expect(")");
        }
        if (here().is("(") && (bracketed || variable.name == 0)) {
            throw CompileError(here(), "pointers to functions are outside the portable subset");
        }
        while (accept("[")) {
            variable.is_array = !bracketed || variable.pointers == 0;
            expression("]");
            expect("]");
        }
        variable.declarator.end = at_;
        return variable;
    }

    void declaration(std::vector<Variable *> &list, Index scope_end) {
        const Span type = specifiers();
        if (accept(";")) {
            return;
        }
        do {
            Variable &variable = declarator(type);
            if (variable.name == 0) {
                throw CompileError(here(), "expected a name before '" + here().text + "'");
            }
            if (here().is("(") && &list == &s_.globals && !variable.is_type) {
                return function(variable);
            }
            variable.scope = {variable.name, scope_end};
            visible_.push_back(&variable);
            list.push_back(&variable);
            if (variable.is_type && function_ != nullptr) {
                function_->declares_types = true;
            }
            if (accept("=")) {
                variable.initialiser = expression(", ;");
            }
        } while (accept(","));
        expect(";");
    }

    void function(const Variable &head) {
        function_ = &s_.functions.emplace_back();
        function_->name = head.name;
        function_->is_kernel = s_.find(head.specifiers, "kernel") != 0;
        const std::size_t outer = visible_.size();
        const Index close = s_[at_++].partner;
        at_ += here().is("void") && at_ + 1 == close ? 1 : 0;
        while (at_ < close) {
            visible_.push_back(&declarator(specifiers()));
            function_->parameters.push_back(visible_.back());
            if (at_ != close) {
                expect(",");
            }
        }
        expect(")");
        for (Index i = head.specifiers.begin; i <= at_; ++i) {
            function_->required_group = std::max(function_->required_group, s_[i].required_group);
        }
        if (here().is("{")) {
            function_->body = {at_, here().partner + 1};
            statement();
        } else {
            expect(";");
        }
        function_->whole = {head.specifiers.begin, at_};
        visible_.resize(outer);
        function_ = nullptr;
    }

    void block() {
        const Index close = s_[at_++].partner;
        const std::size_t outer = visible_.size();
        while (at_ < close) {
            if (at_declaration()) {
                declaration(function_->variables, close);
            } else {
                statement();
            }
        }
        visible_.resize(outer);
        expect("}");
    }

    void condition() {
        expect("(");
        expression(")");
        expect(")");
    }

    void for_loop() {
        const std::size_t outer = visible_.size();
        expect("(");
        if (at_declaration()) {
            declaration(function_->variables, 0);
        } else {
            expression(";");
            expect(";");
        }
        const Index test = expression(";").begin;
        expect(";");
        const Span step = expression(")");
        expect(")");
        statement();
        function_->loops.push_back({test, at_});
        for (; visible_.size() > outer; visible_.pop_back()) {
            visible_.back()->scope.end = at_;
            visible_.back()->loop_step = step;
        }
    }

    void statement() {
        const Index begin = at_;
        if (++depth_ > max_depth) {
            throw CompileError(here(), "statements are nested too deeply; move some to a function");
        }
        if (here().is("{")) {
            block();
        } else if (accept("for")) {
            for_loop();
        } else if (accept("if switch while")) {
            condition();
            statement();
            if (s_[begin].is("while")) {
                function_->loops.push_back({begin, at_});
            } else if (s_[begin].is("if") && accept("else")) {
                statement();
            }
        } else if (accept("do")) {
            statement();
            expect("while");
            condition();
            expect(";");
            function_->loops.push_back({begin, at_});
        } else if (accept("case default")) {
            expression(":");
            expect(":");
        } else {
            if (accept("return")) {
                function_->returns.push_back(begin);
            }
            function_->statements.insert(begin);
            expression(";");
            expect(";");
        }
        --depth_;
    }

    /// Runs up to one of `ends`, or to a bracket that it did not open.
    Span expression(std::string_view ends) {
        Span span{at_, at_};
        while (!here().among(ends) && !here().among(") ] }") && here().kind != Token::end) {
            at_ = std::max(at_, here().partner) + 1;
        }
        span.end = at_;
        for (Index i = span.begin; i < span.end; ++i) {
            if (s_[i].is(";")) {
                throw CompileError(s_[i], "a statement cannot be part of an expression");
            }
            if (s_[i].kind != Token::word || s_[i - 1].among(". -> struct union enum")) {
                continue;
            }
            if (Variable *variable = look_up(i)) {
                s_.meaning[i] = variable;
                note_use(*variable, i);
            } else if (s_[i + 1].is("(") && function_ != nullptr) {
                function_->calls.push_back(i);
                if (s_[i].is("barrier")) {
                    s_.barriers.push_back(i);
                }
            }
        }
        return span;
    }

    /// Records a use. If the use is unclear, the variable is assumed to change or escape.
    void note_use(Variable &variable, Index use) {
        variable.uses.push_back(use);
        variable.escapes = variable.escapes || variable.is_array;
        Index before = use - 1;
        Index after = use + 1;
        for (;;) {
            if (s_[before].is("(") && s_[before].partner == after) {
                --before;
                ++after;
            } else if (s_[after].is(".") && s_[after + 1].kind == Token::word) {
                variable.escapes |= std::ranges::any_of(s_.members, [&](const Variable *member) {
                    return s_[member->name].text == s_[after + 1].text &&
                           (member->is_array || is_array_by_typedef(*member));
                });
                after += 2;
            } else if (s_[after].among("[ ->")) {
                variable.escapes |= variable.pointers == 0;
                return;
            } else {
                break;
            }
        }
        const bool binary = s_[before - 1].kind == Token::number || s_[before - 1].is("]") ||
                            (s_[before - 1].kind == Token::word && !s_[before - 1].is("return"));
        variable.escapes |= s_[before].is("&") && !binary;
        variable.escapes |= variable.pointers == 0 && is_array_by_typedef(variable);
        if ((s_[after].assigns() && !s_[before].is("*")) || s_[after].among("++ --") ||
            s_[before].among("++ --")) {
            variable.changes.push_back(use);
        }
    }

    [[nodiscard]] bool is_array_by_typedef(const Variable &variable) const {
        const auto type = s_.meaning.lower_bound(variable.specifiers.begin);
        return type != s_.meaning.end() && variable.specifiers.holds(type->first) &&
               (type->second->is_array || is_array_by_typedef(*type->second));
    }

    Syntax &s_;
    Index at_ = 1;
    unsigned depth_ = 0;
    Function *function_ = nullptr;
    std::vector<Variable *> visible_;
};

} // namespace

void parse(Syntax &syntax) {
    Parser(syntax).file();
}

} // namespace hetsched::clc

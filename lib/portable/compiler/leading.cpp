// SPDX-License-Identifier: MIT
#include "leading.hpp"

#include "builtins.hpp"
#include "guards.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cmath>

namespace hetsched::clc {
namespace {

using fmt::format;

constexpr double most_items = 1024; ///< in a work-group
constexpr unsigned deepest_sum = 12;

/// How a value differs between the work-items of a group, from least to most.
enum class Varies {
    never,
    by_row,
    as_id,  ///< it is the local or the global id along x
    with_x, ///< it is such an id plus a number that is the same along a row
    anyhow,
};

class Outliner {
  public:
    Outliner(const Function &kernel, const KnownVariables &known, Writer &writer,
             const std::map<const Statement *, std::string> &barriers)
        : kernel_(kernel), known_(known), writer_(writer), barriers_(barriers) {}

    Outline write() {
        kernel_.has_goto ? give_up(*kernel_.body) : statement(*kernel_.body);
        return std::move(out_);
    }

  private:
    [[nodiscard]] Varies varies(const Variable &variable) const;
    [[nodiscard]] Varies varies(const Expression &e) const;
    [[nodiscard]] double largest(const Expression &e, unsigned depth = 0) const;
    [[nodiscard]] bool is_uniform(const Expression *e) const;
    [[nodiscard]] bool sets_uniform(const Expression *e) const;
    [[nodiscard]] bool jumps(const Statement &s, bool in_loop, bool in_switch) const;
    void tests(const Expression *e);
    void tests(const Statement &s);
    void give_up(const Statement &s);
    void sites(const Statement &s);
    void braced(const Statement &s);
    bool control(const Statement &s);
    void statement(const Statement &s);

    const Function &kernel_;
    const KnownVariables &known_;
    Writer &writer_;
    const std::map<const Statement *, std::string> &barriers_;
    mutable std::map<const Variable *, Varies> recomputed_;
    Outline out_;
};

Varies Outliner::varies(const Variable &variable) const {
    if (known_.recomputed.contains(&variable)) {
        if (!recomputed_.contains(&variable)) {
            recomputed_[&variable] = varies(*variable.initialiser);
        }
        return recomputed_[&variable];
    }
    const bool is_argument =
        variable.is_fixed() && std::ranges::count(kernel_.parameters, &variable) != 0;
    return is_argument || known_.uniform.contains(&variable) ? Varies::never : Varies::anyhow;
}

/// Whatever has effects or reads memory counts as varying anyhow.
Varies Outliner::varies(const Expression &e) const {
    switch (e.kind) {
    case Expression::name:
        return varies(*e.variable);
    case Expression::builtin:
        if (among(e.text, "get_global_id get_local_id")) {
            return e[0].kind != Expression::literal ? Varies::anyhow
                   : e[0].integer == 0              ? Varies::as_id
                                                    : Varies::by_row;
        }
        if (!is_query(e.text) && !among(e.text, "min max")) {
            return Varies::anyhow;
        }
        break;
    case Expression::address:
        return e.decays() && e[0].kind == Expression::name && e[0].variable->space == Space::local
                   ? Varies::never
                   : Varies::anyhow;
    case Expression::literal:
    case Expression::convert:
    case Expression::unary:
    case Expression::binary:
    case Expression::logical:
    case Expression::conditional:
        break;
    default:
        return Varies::anyhow;
    }
    std::vector<Varies> parts;
    Varies most = Varies::never;
    for (const Expression *operand : e.operands) {
        most = std::max(most, parts.emplace_back(varies(*operand)));
    }
    if (most <= Varies::by_row || most == Varies::anyhow) {
        return most;
    }
    if (e.kind == Expression::convert && holds_ids(e)) {
        // A sum may wrap within a row. In a wider type, that would not show at its first item.
        return most == Varies::as_id || e.type->bytes <= e[0].type->bytes ? most : Varies::anyhow;
    }
    const bool moves =
        e.kind == Expression::binary && holds_ids(e) && among(e.text, "+ -") &&
        (parts[1] <= Varies::by_row || (e.text == "+" && parts[0] <= Varies::by_row));
    return moves ? Varies::with_x : Varies::anyhow;
}

/// A bound on a sum or a product of local ids, local sizes and numbers that are not negative, which
/// cannot fall as an id rises. Infinity for anything else.
double Outliner::largest(const Expression &e, unsigned depth) const {
    if (!holds_ids(e) || depth++ == deepest_sum) {
        return HUGE_VAL;
    }
    if (e.kind == Expression::name && known_.recomputed.contains(e.variable)) {
        return largest(*e.variable->initialiser, depth);
    }
    if (e.kind == Expression::binary && among(e.text, "+ *")) {
        const double left = largest(e[0], depth);
        const double right = largest(e[1], depth);
        return e.text == "+" ? left + right : left * right;
    }
    if (e.kind == Expression::literal && e.integer >= 0) {
        return static_cast<double>(e.integer) + 1; // never 0, which would cancel an infinity
    }
    if (e.kind == Expression::builtin && among(e.text, "get_local_id get_local_size")) {
        return e[0].kind == Expression::literal ? most_items : HUGE_VAL;
    }
    return e.kind == Expression::convert ? largest(e[0], depth) : HUGE_VAL;
}

/// Whether it is absent, is the same for a whole group, or steps uniform variables.
bool Outliner::is_uniform(const Expression *e) const {
    if (e != nullptr && e->kind == Expression::comma) {
        return is_uniform(e->operands[0]) && is_uniform(e->operands[1]);
    }
    if (e != nullptr && e->kind == Expression::assign) {
        return (*e)[0].kind == Expression::name && known_.uniform.contains((*e)[0].variable) &&
               varies((*e)[1]) == Varies::never;
    }
    return e == nullptr || varies(*e) == Varies::never;
}

bool Outliner::sets_uniform(const Expression *e) const {
    if (e != nullptr && e->kind == Expression::comma) {
        return sets_uniform(e->operands[0]) || sets_uniform(e->operands[1]);
    }
    return e != nullptr && e->kind == Expression::assign &&
           known_.uniform.contains((*e)[0].variable);
}

/// Whether it has a barrier, changes a uniform variable, or may end anywhere but at its end.
bool Outliner::jumps(const Statement &s, bool in_loop, bool in_switch) const {
    if (sets_uniform(s.value) || sets_uniform(s.step)) {
        return true;
    }
    switch (s.kind) {
    case Statement::block:
    case Statement::declarations:
    case Statement::branch:
    case Statement::labelled:
    case Statement::evaluate:
        break;
    case Statement::loop:
    case Statement::do_loop:
        in_loop = true;
        break;
    case Statement::select:
        in_switch = true;
        break;
    case Statement::leave:
        return !in_loop && !in_switch;
    case Statement::next:
        return !in_loop;
    default:
        return true;
    }
    return std::ranges::any_of(
        s.children, [&](const Statement *child) { return jumps(*child, in_loop, in_switch); });
}

void Outliner::tests(const Expression *e) {
    if (e == nullptr) {
        return;
    }
    if (e->kind == Expression::binary && among(e->text, "< <= == != > >=") && holds_ids((*e)[0])) {
        const Varies left = varies((*e)[0]);
        if ((left == Varies::as_id || left == Varies::with_x) &&
            varies((*e)[1]) <= Varies::by_row) {
            out_.tests.insert(e);
            out_.statements += format("hs_leading.{}({}, {});",
                                      among(e->text, "< >=")   ? "below"
                                      : among(e->text, "<= >") ? "up_to"
                                                               : "at",
                                      writer_.with_steps((*e)[0]), writer_.with_steps((*e)[1]));
            if (largest((*e)[0]) > INT_MAX || varies((*e)[1]) != Varies::never) {
                out_.statements += "hs_leading.in_order = false;";
            }
            return;
        }
    }
    for (const Expression *operand : e->operands) {
        tests(operand);
    }
}

/// No uniform variable changes within a statement that does not jump.
void Outliner::tests(const Statement &s) {
    tests(s.value);
    for (const Variable *variable : s.variables) {
        if (variable->initialiser == nullptr) {
            continue;
        }
        if (known_.uniform.contains(variable) || known_.recomputed.contains(variable)) {
            out_.statements += writer_.initialisation(*variable);
        } else {
            tests(variable->initialiser);
        }
    }
    for (const Statement *child : s.children) {
        tests(*child);
    }
}

/// Work-items may part ways in the statement, so each has to find its own way through.
void Outliner::give_up(const Statement &s) {
    sites(s);
    out_.statements += "return hs_anywhere;";
}

void Outliner::sites(const Statement &s) {
    if (s.kind == Statement::barrier) {
        out_.statements += format("hs_site{}:;", s.label);
    }
    for (const Statement *child : s.children) {
        sites(*child);
    }
}

void Outliner::braced(const Statement &s) {
    out_.statements += '{';
    statement(s);
    out_.statements += '}';
}

/// Writes a statement that jumps, unless the items may disagree on where to.
bool Outliner::control(const Statement &s) {
    if (!is_uniform(s.value) || !is_uniform(s.step)) {
        return false;
    }
    std::string &out = out_.statements;
    const auto text = [&](const Expression *e, bool is_discarded = false) {
        return e != nullptr ? writer_.with_steps(*e, is_discarded) : "";
    };
    switch (s.kind) {
    case Statement::block:
        for (const Statement *child : s.children) {
            statement(*child);
        }
        return true;
    case Statement::evaluate:
        out += text(s.value, true) + ';';
        return true;
    case Statement::branch:
        out += format("if ({})", text(s.value));
        braced(*s.children[0]);
        if (s.children.size() == 2) {
            out += " else ";
            braced(*s.children[1]);
        }
        return true;
    case Statement::loop:
        statement(*s.children[0]);
        out += format("for (; {}; {})", text(s.value), text(s.step, true));
        braced(*s.children[1]);
        return true;
    case Statement::do_loop:
        out += "do ";
        braced(*s.children[0]);
        out += format(" while ({});", text(s.value));
        return true;
    case Statement::leave:
        out += "break;";
        return true;
    case Statement::next:
        out += "continue;";
        return true;
    case Statement::jump: // out of an inlined call or a loop's body, to a target that is written
        out += format("goto hs_label{};", s.label);
        return true;
    case Statement::target:
        out += format("hs_label{}:;", s.label);
        return true;
    case Statement::finish:
        out += "return 0;";
        return true;
    default:
        return false;
    }
}

void Outliner::statement(const Statement &s) {
    if (const auto barrier = barriers_.find(&s); barrier != barriers_.end()) {
        out_.statements += barrier->second;
    } else if (!jumps(s, false, false)) {
        tests(s);
    } else if (!control(s)) {
        give_up(s);
    }
}

} // namespace

Outline outline(const Function &kernel, const KnownVariables &known, Writer &writer,
                const std::map<const Statement *, std::string> &barriers) {
    return Outliner(kernel, known, writer, barriers).write();
}

} // namespace hetsched::clc

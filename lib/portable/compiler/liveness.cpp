// SPDX-License-Identifier: MIT
#include "liveness.hpp"

#include <utility>

namespace hetsched::clc {
namespace {

class FlowGraph {
  public:
    explicit FlowGraph(const Function &kernel) : at_(&nodes_.emplace_back()) { add(*kernel.body); }

    /// Searches backwards from each read.
    bool is_live_at_barrier(const Variable &variable) {
        std::vector<Node *> pending = reads_[&variable];
        while (!pending.empty()) {
            const Node &node = *pending.back();
            pending.pop_back();
            for (Node *before : node.before) {
                if (before->is_barrier) {
                    return true;
                }
                if (before->sets != &variable &&
                    std::exchange(before->visitor, &variable) != &variable) {
                    pending.push_back(before);
                }
            }
        }
        return false;
    }

  private:
    struct Node {
        std::vector<Node *> before;
        const Variable *sets = nullptr; ///< as a whole, after the node's reads
        bool is_barrier = false;
        const Variable *visitor = nullptr;
    };

    Node *fresh() { return &nodes_.emplace_back(); }

    /// Control flows on to the node.
    void enter(Node *node) { node->before.push_back(std::exchange(at_, node)); }

    void jump(Node *node) { node->before.push_back(std::exchange(at_, fresh())); }

    Node *label(unsigned number) {
        Node *&node = labels_[number];
        return node = node != nullptr ? node : fresh();
    }

    void read(const Expression &e) {
        if (e.kind == Expression::name) {
            reads_[e.variable].push_back(at_);
        }
        for (const Expression *operand : e.operands) {
            read(*operand);
        }
        for (const auto &[index, part] : e.parts) {
            read(*part);
        }
    }

    void evaluate(const Expression *e, const Variable *sets = nullptr) {
        if (e != nullptr && sets == nullptr && e->kind == Expression::assign && e->text.empty() &&
            (*e)[0].kind == Expression::name) {
            evaluate(e->operands[1], (*e)[0].variable);
            return;
        }
        enter(fresh());
        at_->sets = sets;
        if (e != nullptr) {
            read(*e);
        }
    }

    void add_loop(const Statement &s) {
        Node *const head = fresh();
        Node *const outer_exit = std::exchange(exit_, fresh());
        Node *const outer_next = std::exchange(next_, fresh());
        const auto test = [&] {
            evaluate(s.value);
            exit_->before.push_back(at_);
        };
        enter(head);
        if (s.kind == Statement::loop && s.value != nullptr) {
            test();
        }
        add(*s.children.back());
        enter(std::exchange(next_, outer_next));
        if (s.kind == Statement::loop) {
            evaluate(s.step);
        } else {
            test();
        }
        jump(head);
        at_ = std::exchange(exit_, outer_exit);
    }

    void add(const Statement &s) {
        switch (s.kind) {
        case Statement::declarations:
            for (const Variable *one : s.variables) {
                evaluate(one->initialiser, one);
            }
            break;
        case Statement::evaluate:
            evaluate(s.value);
            break;
        case Statement::barrier:
            enter(fresh());
            at_->is_barrier = true;
            break;
        case Statement::branch: {
            evaluate(s.value);
            Node *const test = at_;
            add(*s.children[0]);
            Node *const first_end = std::exchange(at_, test);
            if (s.children.size() == 2) {
                add(*s.children[1]);
            }
            enter(fresh());
            at_->before.push_back(first_end);
            break;
        }
        case Statement::loop:
        case Statement::do_loop:
            add_loop(s);
            break;
        case Statement::select: {
            evaluate(s.value);
            Node *const outer_switch = std::exchange(switch_, at_);
            Node *const outer_exit = std::exchange(exit_, fresh());
            jump(exit_);
            add(*s.children[0]);
            enter(std::exchange(exit_, outer_exit));
            switch_ = outer_switch;
            break;
        }
        case Statement::labelled:
            enter(fresh());
            at_->before.push_back(switch_);
            break;
        case Statement::target:
            enter(label(s.label));
            break;
        case Statement::jump:
            jump(label(s.label));
            break;
        case Statement::leave:
            jump(exit_);
            break;
        case Statement::next:
            jump(next_);
            break;
        case Statement::finish:
            evaluate(s.value);
            at_ = fresh();
            break;
        case Statement::block:
            for (const Statement *child : s.children) {
                add(*child);
            }
            break;
        }
    }

    std::deque<Node> nodes_;
    Node *at_;
    Node *exit_ = nullptr; ///< of the innermost loop or switch
    Node *next_ = nullptr;
    Node *switch_ = nullptr;
    std::map<unsigned, Node *> labels_;
    std::map<const Variable *, std::vector<Node *>> reads_;
};

} // namespace

std::set<const Variable *> live_at_barriers(const Function &kernel) {
    FlowGraph graph(kernel);
    std::set<const Variable *> live;
    for (const auto *list : {&kernel.parameters, &kernel.variables}) {
        for (const Variable *variable : *list) {
            if (graph.is_live_at_barrier(*variable)) {
                live.insert(variable);
            }
        }
    }
    return live;
}

} // namespace hetsched::clc

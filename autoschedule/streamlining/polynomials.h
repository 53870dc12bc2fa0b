// These are a kernel's integers as polynomials, in which equal sums look alike. A factor, or atom,
// is a variable or an operation such as a quotient.
using Form = std::map<std::vector<int>, int64_t>;  // Each product of atoms has a coefficient.
enum Pace { Host, Block, Thread, Loaded };         // An atom differs only between these.
struct Atom {
    Expr expr;
    Pace pace;
    int size;  // This counts the variables in it.
};
std::vector<Atom> atoms;
std::map<Expr, int, ::Halide::Internal::IRDeepCompare> numbers;
std::map<Form, std::string> on_host;  // The host works these out before the launch.
std::map<std::string, Form> forms;    // Each variable in scope has its value here.

Form atom(const Expr &e, Pace pace, int size = 1) {
    const auto [found, is_new] = numbers.emplace(e, int(atoms.size()));
    if (is_new) atoms.push_back({e, pace, size});
    return {{{found->second}, 1}};
}

static Form constant(int64_t value) { return value ? Form{{{}, value}} : Form{}; }

static Form plus(Form a, const Form &b, int64_t times = 1) {
    for (const auto &[term, factor] : b)
        if (!(a[term] = int32_t(a[term] + times * factor))) a.erase(term);
    return a;
}

static Form product(const Form &a, const Form &b) {
    Form sum;
    for (const auto &[left, factor] : a)
        for (const auto &[right, other] : b) {
            std::vector<int> term;
            std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(term));
            sum = plus(std::move(sum), {{term, factor}}, other);
        }
    return sum;
}

// Takes the constant term out of the form, and returns it.
static int64_t take_offset(Form &form) {
    const auto node = form.extract(std::vector<int>());
    return node ? node.mapped() : 0;
}

// Returns the fastest pace among the form's atoms, and their size in all.
std::pair<Pace, int> measure(const Form &form) const {
    std::pair<Pace, int> found{Host, 0};
    for (const auto &each : form)
        for (int n : each.first) found = {std::max(found.first, atoms[n].pace), found.second + atoms[n].size};
    return found;
}

// Returns the host's factor of each atom that is not the host's. The rest of the form is under -1.
std::map<int, Form> factors(const Form &form) const {
    std::map<int, Form> found;
    for (auto [term, factor] : form) {
        std::vector<int> rest;
        int own = -1;
        for (int n : term) atoms[n].pace == Host ? rest.push_back(n) : void(own = n);
        found[own][rest] = factor;
    }
    return found;
}

Expr written_out(const Form &form) const {
    Expr sum;
    for (const auto &[term, factor] : form) {
        Expr part = factor == 1 && !term.empty() ? Expr() : Expr(int(factor));
        for (int n : term) part = part.defined() ? atoms[n].expr * part : atoms[n].expr;
        sum = sum.defined() ? part + sum : part;
    }
    return sum.defined() ? sum : 0;
}

// A kernel has room for only so many arguments.
Expr from_host(const Form &form) {
    const Expr whole = written_out(form);
    if (is_const(whole) || whole.as<Variable>() || (on_host.size() > 200 && !on_host.count(form))) return whole;
    std::string &name = on_host[form];
    if (name.empty()) name = ::Halide::Internal::unique_name("kernel.host$"), forms[name] = form, guesser.lets[name] = whole;
    return Variable::make(::Halide::Int(32), name);
}

// Keeps a power of two out of the host's factor, since LLVM joins the accesses that it sees aligned.
Expr with_alignment(Form form) {
    int power = 16;
    for (const auto &each : form)
        while (each.second % power) power /= 2;
    for (auto &each : form) each.second /= power;
    return power > 1 ? simplify(from_host(form) * power) : from_host(form);
}

// The constant comes last, so that neighbouring loads share one address.
Expr written(Form form) {
    const int offset = int(take_offset(form));
    Expr sum, last;
    for (const auto &[n, factor] : factors(form)) {
        const Expr times = with_alignment(factor);
        const Expr part = n < 0 ? times : is_const_one(times) ? atoms[n].expr : atoms[n].expr * times;
        (n < 0 ? last : sum) = n >= 0 && sum.defined() ? sum + part : part;
    }
    if (last.defined()) sum = sum.defined() ? sum + last : last;
    return !sum.defined() ? Expr(offset) : offset ? sum + offset : sum;
}
